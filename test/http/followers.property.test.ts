import { setImmediate as tick } from 'node:timers/promises';
import { HttpAgent } from '@ag-ui/client';
import type { UIMessage } from 'ai';
import fc from 'fast-check';
import { tool } from 'runchart';
import { partsOf } from 'runchart/chat';
import { agUiHandler } from 'runchart/http';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { API, Browser, breaks, history, reloaded, says, shop, streaming, writes } from './shop.ts';

const look = tool({
  name: 'look',
  description: 'Look',
  input: z.object({}),
  idempotency: 'read-only',
  execute: () => 1,
});

const piece = fc.constantFrom('text', 'reasoning', 'look', 'pay', 'missing', 'join', 'join elsewhere');
const tries = fc.array(fc.array(piece, { maxLength: 5 }), { minLength: 1, maxLength: 2 });

/** Each step's text, and every call. A page may have them in another order, or cut into other parts. */
function gist(messages: readonly UIMessage[]) {
  const parts = messages.flatMap(partsOf);
  const words = (type: string) => parts.map((part) => (part.type === type && 'text' in part ? part.text : '')).join('');
  const calls = parts.flatMap((part) => (part.type === 'call' ? `${part.toolCallId} ${part.tool} ${part.status}` : []));
  return [words('text'), words('reasoning'), calls.sort()];
}

test('whenever and wherever a page joins, and however often a request breaks, it ends with what the store has', async () => {
  let joins = 0;
  const agrees = async (steps: string[][][], reusesIds: boolean): Promise<void> => {
    const following: Promise<Browser>[] = [];
    const agUiClients: Promise<HttpAgent>[] = [];
    async function join(isElsewhere: boolean) {
      const tab = await reloaded(isElsewhere ? made.serve() : made.handler);
      following.push(tab.resumeStream().then(() => tab));
      const fetch = (url: string, init: RequestInit) => made.serve(agUiHandler)(new Request(url, init));
      const client = new HttpAgent({ url: API, threadId: 'chat', headers: { user: 'ann' }, fetch });
      agUiClients.push(client.runAgent().then(() => client));
      joins++;
      await tick();
    }
    let count = 0;
    const partsFor = (kind: string, at: number) => {
      const n = count++;
      if (kind === 'text') return [says(`word${n} `)];
      if (kind === 'reasoning') return [{ type: 'reasoning-delta', id: 'r', delta: `thought${n} ` }];
      if (kind.startsWith('join')) return [() => join(kind !== 'join')];
      return writes(`call_${reusesIds ? at : n}`, kind, '{"amount":', `${n}}`);
    };
    // A step's last try has a call, so that the turn goes on.
    const replies = steps.flatMap((each) =>
      each.map((kinds, index) =>
        index < each.length - 1 ? [...kinds.flatMap(partsFor), breaks] : [...kinds, 'look'].flatMap(partsFor),
      ),
    );
    const made = shop([], {
      tools: [look],
      config: { model: streaming(...replies, [says('Done.')]), retries: { tools: 10 } },
    });
    const browser = new Browser(made.handler);
    await browser.sendMessage({ text: 'Go.' });

    const stored = gist(await history(made.handler));
    for (const tab of [browser, ...(await Promise.all(following))])
      expect([gist(tab.messages), tab.error]).toEqual([stored, undefined]);
    for (const { messages } of await Promise.all(agUiClients))
      expect(messages.map((each) => (['user', 'assistant'].includes(each.role) ? each.content : '')).join('')).toBe(
        stored[0],
      );
    expect([stored[0], made.errors]).toEqual([expect.stringMatching(/Done\.$/), []]);
  };
  await fc.assert(fc.asyncProperty(fc.array(tries, { maxLength: 3 }), fc.boolean(), agrees), {
    seed: 7,
    numRuns: 40,
  });
  expect(joins).toBeGreaterThan(30);
});
