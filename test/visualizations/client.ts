import type { Inspector } from 'runchart/inspect';
import {
  type Item,
  type Listing,
  type Sent,
  type ThreadView,
  type Versioned,
  WINDOW,
} from '../../visualizations/inspector/protocol.ts';

/** Asks the inspector's server what its page does. */
export async function clientOf(inspector: Inspector) {
  const url = new URL(await inspector.listen());
  const headers = { Authorization: `Bearer ${url.searchParams.get('token')}` };
  const ask = (path: string, query: Record<string, string>, init?: RequestInit) =>
    fetch(`${url.origin}/api/${path}?${new URLSearchParams(query)}`, { headers, ...init });
  const view = async (key: string, query = {}) =>
    (await (await ask('thread', { key, ...query })).json()) as ThreadView & Versioned;
  /** The whole transcript, slice by slice. */
  async function items(key: string, query = {}): Promise<Item[]> {
    const all: Item[] = [];
    for (let item = 0, count = 1; item < count; item += WINDOW) {
      const { transcript } = (await view(key, { ...query, item: String(item) })).moment;
      for (const [offset, each] of transcript.items.entries()) all[transcript.from + offset] = each;
      count = transcript.count;
    }
    return all;
  }
  return {
    url,
    headers,
    ask,
    view,
    items,
    calls: async (key: string, query = {}) => (await items(key, query)).filter((item) => item.kind === 'call'),
    sent: async (key: string, of: string) => (await (await ask('sent', { key, of, from: '0' })).json()) as Sent,
    list: async (query = {}) => (await (await ask('threads', query)).json()) as Listing,
    async send(key: string, command: unknown): Promise<{ status: number; code?: string }> {
      const response = await ask('command', { key }, { method: 'POST', body: JSON.stringify(command) });
      return { status: response.status, ...((await response.json()) as object) };
    },
  };
}
