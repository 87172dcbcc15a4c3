import { useEffect, useRef, useState } from 'preact/hooks';
import type { Versioned } from '../protocol.ts';

type Query = Record<string, string | number | boolean | undefined>;

const token = new URLSearchParams(location.search).get('token');
const RETRY_MS = 1000;

/** Rejects with a sentence to show. */
export async function ask<Reply>(path: string, query: Query, init?: RequestInit): Promise<Reply> {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, { ...init, headers }).catch(() => {
    throw new Error('The inspector does not answer. Its program may have ended.');
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

const rest = (ms: number, signal: AbortSignal): Promise<unknown> =>
  new Promise((resolve) => {
    setTimeout(resolve, signal.aborted ? 0 : ms);
    signal.addEventListener('abort', resolve);
  });

interface Fed<Value> {
  readonly value?: Value & Versioned;
  readonly problem?: string;
}

/**
 * Keeps a value up to date by long polling, with at least `restMs` between two polls. A new query is sent as soon as
 * the one before has its reply, so dragging a slider queues no work. After a failure the last value stays.
 */
export function useFeed<Value>(path: string, query: Query, restMs: number): Fed<Value> {
  const [state, setState] = useState<Fed<Value>>({});
  const wanted = useRef({ query, changed: new AbortController() });
  if (JSON.stringify(query) !== JSON.stringify(wanted.current.query)) {
    wanted.current.changed.abort();
    wanted.current = { query, changed: new AbortController() };
  }
  useEffect(() => {
    let isOver = false;
    async function poll(): Promise<void> {
      let value: (Value & Versioned) | undefined;
      let answered: Query | undefined;
      while (!isOver) {
        const { query, changed } = wanted.current;
        const began = performance.now();
        const isHeld = query === answered;
        const known = isHeld ? { seen: value?.version, digest: value?.digest } : {};
        try {
          const reply = await ask<Value & Versioned>(
            path,
            { ...query, ...known },
            isHeld ? { signal: changed.signal } : {},
          );
          value = reply.digest === value?.digest ? { ...value, ...reply } : reply;
          answered = query;
          setState({ value });
        } catch (error) {
          if (!changed.signal.aborted) setState({ value, problem: (error as Error).message });
          await rest(RETRY_MS, changed.signal);
        }
        // The server shares its process with the agent, and must leave most of it to that.
        const fairMs = Math.min(RETRY_MS, 4 * (value?.workMs ?? 0));
        await rest(Math.max(fairMs, restMs - (performance.now() - began)), changed.signal);
      }
    }
    poll();
    return () => {
      isOver = true;
      wanted.current.changed.abort();
    };
  }, [path]);
  return state;
}
