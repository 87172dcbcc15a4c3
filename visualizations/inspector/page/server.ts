import { useEffect, useState } from 'preact/hooks';
import type { Versioned } from '../protocol.ts';

type Query = Record<string, string | number | undefined>;

const token = new URLSearchParams(location.search).get('token');
const RETRY_MS = 2000;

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

interface Feed<Value> {
  readonly path: string;
  readonly query: Query;
  /** The least time between two requests, however fast things change. */
  readonly restMs: number;
  /** More of the query, from what has been read so far. */
  resume?(value: Value): Query;
  merge?(reply: Value, value: Value): Value;
}

/** Keeps a value up to date by long polling. After a failure the last value stays, beside the problem. */
export function useFeed<Value extends Versioned>(feed: Feed<Value>): { value?: Value; problem?: string } {
  const [state, setState] = useState<{ value?: Value; problem?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    let value: Value | undefined;
    async function poll(): Promise<void> {
      const began = performance.now();
      let restMs = feed.restMs;
      try {
        const query = { ...feed.query, seen: value?.version, ...(value && feed.resume?.(value)) };
        const reply = await ask<Value>(feed.path, query, { signal });
        value = value && feed.merge ? feed.merge(reply, value) : reply;
        if (!signal.aborted) setState({ value });
      } catch (error) {
        restMs = RETRY_MS;
        if (!signal.aborted) setState({ value, problem: (error as Error).message });
      }
      if (!signal.aborted) setTimeout(poll, restMs - (performance.now() - began));
    }
    poll();
    return () => stop.abort();
  }, [feed.path, JSON.stringify(feed.query)]);
  return state;
}
