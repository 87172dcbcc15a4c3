import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { headerMarkProblem } from './header-marks.ts';

const MAX_PAGES = 2048;

/** Each tool is checked apart, so that a bad one does not take the others with it. */
export const PAGE = z.object({
  tools: z.array(z.unknown()),
  nextCursor: z.string().nullish(),
  ttlMs: z.number().nullish().catch(0),
});

/** Stands in a list for a tool that the protocol forbids a client to use. */
export class Forbidden {
  readonly name: unknown;
  readonly reason: string;

  constructor(name: unknown, reason: string) {
    this.name = name;
    this.reason = reason;
  }
}

export interface Listing {
  readonly tools: readonly unknown[];
  /** When its first page goes stale, by `performance.now()`. Servers before 2026-07-28 do not say. */
  readonly staleAt: number | undefined;
}

function withLegalHeaders(entry: unknown): unknown {
  const { name, inputSchema } = Object(entry);
  const problem = headerMarkProblem(inputSchema);
  return problem === undefined ? entry : new Forbidden(name, problem);
}

/** Reads a server's list of tools to its last page. */
export async function listTools(client: Client): Promise<Listing> {
  if (!client.getServerCapabilities()?.tools) return { tools: [], staleAt: undefined };
  const sendsHeaders = client.getProtocolEra() === 'modern' && client.transport?.hasPerRequestStream;
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  let staleAt: number | undefined;
  let params: { cursor?: string } = {};
  while (pages.length < MAX_PAGES) {
    const { tools, nextCursor: cursor, ttlMs } = await client.request({ method: 'tools/list', params }, PAGE);
    // An empty cursor is a cursor like any other. But some servers write it for "no more", and then start again.
    const startsAgain =
      params.cursor === '' && (tools.length === 0 ? cursor === '' : isDeepStrictEqual(tools, pages[0]));
    if (!startsAgain) pages.push(tools);
    if (typeof ttlMs === 'number') staleAt = Math.min(staleAt ?? Infinity, performance.now() + ttlMs);
    if (startsAgain || typeof cursor !== 'string') {
      return { tools: sendsHeaders ? pages.flat().map(withLegalHeaders) : pages.flat(), staleAt };
    }
    if (cursors.has(cursor)) break;
    cursors.add(cursor);
    params = { cursor };
  }
  throw new Error(`its list of tools does not end within ${MAX_PAGES} pages`);
}
