import type { Inspector } from 'runchart/inspect';
import { Story } from '../../visualizations/inspector/page/story.ts';
import type { Listing, ThreadView } from '../../visualizations/inspector/protocol.ts';

/** Asks the inspector's server what its page does. */
export async function clientOf(inspector: Inspector) {
  const url = new URL(await inspector.listen());
  const headers = { Authorization: `Bearer ${url.searchParams.get('token')}` };
  const ask = (path: string, query: Record<string, string>, init?: RequestInit) =>
    fetch(`${url.origin}/api/${path}?${new URLSearchParams(query)}`, { headers, ...init });
  const view = async (key: string, query = {}) => (await (await ask('thread', { key, ...query })).json()) as ThreadView;
  return {
    url,
    headers,
    ask,
    view,
    story: async (key: string) => new Story((await view(key)).entries),
    list: async (query = {}) => (await (await ask('threads', query)).json()) as Listing,
    async send(key: string, command: unknown): Promise<{ status: number; code?: string }> {
      const response = await ask('command', { key }, { method: 'POST', body: JSON.stringify(command) });
      return { status: response.status, ...((await response.json()) as object) };
    },
  };
}
