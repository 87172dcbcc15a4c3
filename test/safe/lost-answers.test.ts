import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { askUser, clientTool, forkState, ModelRetry, memoryStore, ToolError } from 'runchart';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Browser, calling, shop } from '../http/shop.ts';
import { agentWith, calls, requestsOf, spy, type ToolOptions, text, throws, told } from '../support/agents.ts';
import { idOf, outcomes, pendingIn, reject, resolve, resume, watch } from '../support/runs.ts';
import { lost, WRITE, waiting } from './fixtures/parts.ts';

const MAY_HAVE = text(/may have/);

describe('a tool that throws', () => {
  test('after the server booked its charge and dropped the socket is unknown, and does not charge again', async () => {
    let booked = 0;
    const bank = createServer((request) => {
      booked++;
      request.socket.destroy();
    });
    await once(bank.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void bank.close());
    const url = `http://127.0.0.1:${(bank.address() as AddressInfo).port}`;
    const charge = spy('charge', { execute: (args) => fetch(url, { method: 'POST', body: JSON.stringify(args) }) });
    const again = calls(['charge', { amount: 5 }]);

    const result = await agentWith([charge], [again, again]).run('Charge.');

    expect([booked, outcomes(result), waiting(result)]).toEqual([1, ['unknown'], ['charge']]);
    expect(result.calls[0]?.error).toMatchObject({ code: 'tool_threw', cause: expect.any(TypeError) });
  });

  test.each<[string, ToolOptions, string]>([
    ['an Error', { execute: lost }, 'unknown'],
    ['an Error, later', { execute: async () => lost() }, 'unknown'],
    ['a string', { execute: throws('gone') }, 'unknown'],
    ['nothing', { execute: throws(undefined) }, 'unknown'],
    ['an abort of its own', { execute: () => AbortSignal.abort().throwIfAborted() }, 'unknown'],
    ['an Error, and says that it is not idempotent', { idempotency: 'none', execute: lost }, 'unknown'],
    ['an Error, and reads as well as writes', { managed: { ...WRITE, effects: ['read', 'write'] } }, 'unknown'],
    ['ToolError', { execute: throws(new ToolError('Declined.')) }, 'failed'],
    ['ModelRetry', { execute: throws(new ModelRetry('Use cents.')) }, 'failed'],
    ['an Error, and is read-only', { idempotency: 'read-only', retries: 0 }, 'failed'],
    ['an Error, and is managed as a read', { managed: { ...WRITE, effects: 'read' } }, 'failed'],
  ])('%s', async (_, options, outcome) => {
    const pay = spy('pay', { permission: 'allow', execute: lost, ...options });
    const agent = agentWith([pay], [calls('pay')]);
    const result = await agent.run('Pay.');
    expect([outcomes(result), pay.runs.length]).toEqual([[outcome], 1]);
    expect(result.unknown).toHaveLength(outcome === 'unknown' ? 1 : 0);
    expect(told(agent)).toEqual([outcome === 'unknown' ? MAY_HAVE : expect.not.stringMatching(/may have/)]);
  });
});

describe('a client call that is closed with no answer', () => {
  const wallet = (options?: object) =>
    clientTool({ name: 'wallet_send', description: 'Sends coins.', input: z.looseObject({}), ...options });
  const send = calls(['wallet_send', { coins: 5 }]);
  const thread = { threadId: 't' };

  type Agent = ReturnType<typeof agentWith>;
  const live = (command: (id: string) => object) => async (agent: Agent) => {
    const run = await watch(agent.start('Send.', thread));
    await run.send(command(idOf(pendingIn(run)[0])) as never);
    return run.result;
  };
  const closings: [string, (agent: Agent) => Promise<{ unknown: readonly unknown[] } | undefined>][] = [
    ['a new prompt', (agent) => agent.run('Send.', thread).then(() => agent.run('Did it work?', thread))],
    ['steering', live(() => ({ type: 'steer', prompt: 'Did it work?' }))],
    ['cancelling the call', live((id) => ({ type: 'cancelCall', id }))],
    ['cancelling the Run', live(() => ({ type: 'cancel' }))],
    ['a fork', async (agent) => agent.run('Did it work?', { state: forkState((await agent.run('Send.')).state) })],
    [
      'cancelling the stored Thread',
      async (agent) => {
        await agent.run('Send.', thread);
        await agent.cancel('t');
        return agent.config.store?.get('t');
      },
    ],
    [
      'a prompt that is left in the store',
      async (agent) => {
        await agent.run('Send.', thread);
        await agent.answer('t', [], { prompt: 'Did it work?' });
        return agent.run({ answers: [] }, thread);
      },
    ],
  ];

  describe.each(closings)('by %s', (_, close) => {
    test('is unknown if it acts and was handed over', async () => {
      const result = await close(agentWith([wallet()], [send], { store: memoryStore() }));
      expect(result?.unknown).toMatchObject([{ tool: 'wallet_send', args: { coins: 5 } }]);
    });

    test.each([
      ['is read-only', () => wallet({ idempotency: 'read-only' }), send],
      ['still waited for approval', () => wallet({ permission: 'ask' }), send],
      ['is a question', () => askUser, calls([askUser.name, { question: 'How many?' }])],
    ])('is not unknown if it %s', async (_, makeTool, reply) => {
      const result = await close(agentWith([makeTool()], [reply], { store: memoryStore() }));
      expect(result?.unknown).toEqual([]);
    });
  });

  test('is handed to a browser once, though the user asks whether it worked and the model tries again', async () => {
    const again = calling('wallet_send', { coins: 5 });
    const { handler, model, stored } = shop([again, again], { tools: [wallet()] });
    const handedOver: unknown[] = [];
    const browser = new Browser(handler, { onToolCall: ({ toolCall }) => void handedOver.push(toolCall.input) });

    await browser.sendMessage({ text: 'Send five coins.' });
    await browser.sendMessage({ text: 'Did it work?' });

    expect(handedOver).toEqual([{ coins: 5 }]);
    expect(model.requests[1]?.results).toMatchObject([{ value: MAY_HAVE }]);
    expect(await stored()).toMatchObject({ unknown: [{ tool: 'wallet_send' }], pending: [{ kind: 'approval' }] });
  });

  test('can be settled by the answer that turns up', async () => {
    const agent = agentWith([wallet()], [send]);
    const closed = await agent.run('Did it work?', { state: (await agent.run('Send.')).state });
    const settled = await resume(agent, closed, [resolve(closed.unknown[0], 'transfer 7')]);
    expect(settled.unknown).toEqual([]);
    expect(JSON.stringify(requestsOf(agent).at(-1)?.messages)).toContain('transfer 7');
  });

  test('is unlike one that the client rejected, which failed for certain', async () => {
    const agent = agentWith([wallet()], [send, send]);
    const paused = await agent.run('Send.');
    const result = await resume(agent, paused, [reject(paused.pending[0], 'Not enough coins.')]);
    expect(result).toMatchObject({ calls: [{ outcome: 'failed' }], unknown: [], pending: [{ kind: 'client' }] });
  });
});
