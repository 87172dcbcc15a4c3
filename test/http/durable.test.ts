import { type Agent, createStore, memoryStore, subagent, type ToolContext, tool } from 'runchart';
import { waitingCalls } from 'runchart/chat';
import { chatThreadId } from 'runchart/http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Browser, calling, gate, history, linesOf, reloaded, request, shop, until } from './shop.ts';

const canAnswer = () => true;
const stepped = (execute: (ctx: ToolContext) => Promise<unknown>) => [
  tool({
    name: 'order',
    description: 'Order',
    input: z.object({}),
    idempotency: 'steps',
    execute: (_, ctx) => execute(ctx),
  }),
];

function startWorker(agent: Agent<unknown>): void {
  const worker = agent.work();
  onTestFinished(() => worker.stop());
}

describe('several approvers', () => {
  /** Everyone is of one team, whose chat waits for a refund. */
  async function team(asking: object, setting: Parameters<typeof shop>[1] = { canAnswer }) {
    const policy = () => ({ decision: 'ask', reason: 'Large.', ...asking }) as const;
    const authorize = ({ headers }: Request) => ({
      owner: 'team',
      by: headers.get('user') as string,
      bindings: { policy },
    });
    const made = shop([calling('refund', { amount: 500 }), 'Done.'], { authorize, ...setting });
    await new Browser(made.handler).sendMessage({ text: 'Refund.' });
    const waitFor = async (user: string) => waitingCalls(await history(made.handler, user))[0]?.wait;
    const [{ toolCallId, wait }] = waitingCalls(await history(made.handler));
    async function answer(user: string, more: object = {}) {
      const approval = { id: wait?.id, approved: true, ...more };
      const body = JSON.stringify({
        answers: [{ toolCallId, state: 'approval-responded', approval, ...more }],
        ...more,
      });
      const { status } = await made.handler(request('/chat/answers', { method: 'POST', body }, user));
      await (await made.handler(request('/chat/stream', {}, user))).text();
      return status;
    }
    return { ...made, waitFor, answer };
  }

  test('count once each, in the name that the server gives them', async () => {
    const { answer, waitFor, executed, store } = await team({ needs: 2 });
    expect([await answer('ann'), await answer('ann', { by: 'bob' }), executed]).toEqual([204, 204, []]);
    expect(await waitFor('ann')).toMatchObject({ needs: 2, approvals: 1, hasApproved: true, canAnswer: false });
    expect(await waitFor('bob')).toMatchObject({ hasApproved: false, canAnswer: true, approvedBy: ['ann'] });
    await answer('bob');
    const { state } = (await store.get(chatThreadId('team', 'chat'))) ?? {};
    expect([executed, state?.calls[0].answers?.map(({ by }) => by)]).toEqual([['refund 500'], ['ann', 'bob']]);
  });

  test("see their vote in the reply to useChat's own request", async () => {
    const { handler } = await team({ needs: 2 });
    const tab = await reloaded(handler);
    await tab.answer(true);
    await tab.sendMessage();
    expect(waitingCalls(tab.messages)).toMatchObject([{ wait: { approvals: 1, canAnswer: false } }]);
  });

  test('who are named are the only ones, and learn nothing more for claiming a name', async () => {
    const { answer, waitFor, executed } = await team({ approvers: ['bob'] });
    expect([await answer('eve', { by: 'bob' }), await answer('eve', { approved: false }), executed]).toEqual([
      403,
      403,
      [],
    ]);
    expect(JSON.stringify(await waitFor('eve'))).not.toMatch(/bob|Large/);
    expect([await answer('bob'), executed]).toEqual([204, ['refund 500']]);
  });

  test('who are named still need canAnswer', async () => {
    expect(await (await team({ approvers: ['bob'] }, {})).answer('bob')).toBe(403);
  });

  test.each([
    ['without canRemember', {}, undefined],
    ['where two must approve', { needs: 2 }, () => true],
  ])('may not say "always allow" %s', async (_, asking, canRemember) => {
    const { answer, waitFor, executed } = await team(asking, { canAnswer, canRemember });
    expect([await answer('ann', { remember: true }), (await waitFor('ann'))?.canRemember, executed]).toEqual([
      403,
      undefined,
      [],
    ]);
  });
});

describe('a durable tool', () => {
  test('that is stopped while it waits is undone, with the bindings of the caller', async () => {
    const undone: unknown[] = [];
    const tools = stepped(async (ctx) => {
      await ctx.step('charge', () => 1, { undo: () => void undone.push(ctx.deps.identity) });
      await ctx.waitFor('delivered');
    });
    const authorize = () => ({ owner: 'ann', bindings: { identity: 'north' as never } });
    const { handler } = shop([calling('order')], { tools, authorize });
    await new Browser(handler).sendMessage({ text: 'Order.' });
    await handler(request('/chat/stream', { method: 'DELETE' }));
    expect([undone, linesOf(await history(handler))[1]]).toEqual([['north'], expect.stringContaining('output-error')]);
  });

  test('that a new message withdraws is undone, and the new turn goes on', async () => {
    const undone: number[] = [];
    const tools = stepped(async (ctx) => {
      await ctx.step('charge', () => 1, { undo: (value) => void undone.push(value) });
      await ctx.ask('ship', { reason: 'Ship it?' });
    });
    const { handler } = shop([calling('order'), 'Fine.'], { tools });
    const browser = new Browser(handler);
    await browser.sendMessage({ text: 'Order.' });
    await browser.sendMessage({ text: 'Never mind.' });
    expect([undone, browser.lines.slice(2)]).toEqual([[1], ['user: Never mind.', 'assistant: Fine.']]);
    expect(linesOf(await history(handler))[1]).toContain('output-error');
  });

  test('inside a sub-agent has its question shown', async () => {
    const inner = shop([calling('order'), 'Ordered.'], {
      tools: stepped((ctx) => ctx.ask('ship', { reason: 'Ship it?' }).then(() => 1)),
    });
    const tools = [subagent({ name: 'clerk', description: 'Clerk', agent: inner.agent.with({ store: undefined }) })];
    const { handler } = shop([calling('clerk', { prompt: 'Order.' }), 'Done.'], { tools, canAnswer });
    const browser = new Browser(handler);
    await browser.sendMessage({ text: 'Go.' });
    await browser.answer(true);
    await browser.sendMessage();
    expect(browser.lines.slice(2)).toEqual(['tool-order output-available 1', 'assistant: Done.']);
    expect(linesOf(await history(handler))).toEqual(browser.lines);
  });

  test('whose call the user confirmed after a reload does not let them answer its question', async () => {
    const rest = gate();
    async function* slow() {
      yield 'Let me';
      await rest.opened;
      yield calling('order');
    }
    const { handler } = shop([slow], { tools: stepped((ctx) => ctx.ask('ship', { reason: 'Ship it?' })) });
    const browser = new Browser(handler);
    browser.sendMessage({ text: 'Order.' });
    await until(() => expect(browser.lines).toHaveLength(2));
    await browser.stop();
    rest.open();
    await browser.resumeStream();
    await browser.answer(true);
    await browser.sendMessage();
    for (const messages of [browser.messages, await history(handler)])
      expect(waitingCalls(messages)).toMatchObject([{ wait: { name: 'ship', canAnswer: false } }]);
  });
});

describe('a worker', () => {
  test('carries a chat on with no page open, and a page that comes follows it', async () => {
    const shipping = gate();
    const tools = stepped(async (ctx) => {
      await ctx.sleep('cool-off', 50);
      return ctx.step('ship', () => shipping.opened.then(() => 'Shipped.'));
    });
    const { handler, agent, stored, executed } = shop([calling('order'), calling('pay', { amount: 5 }), 'Done.'], {
      tools,
    });
    await new Browser(handler).sendMessage({ text: 'Order.' });
    startWorker(agent);
    await until(async () => expect(await stored()).toMatchObject({ status: 'running', pending: [] }));
    expect(await (await handler(request('/chat/changes'))).json()).toMatchObject({ status: 'running', goesOn: true });
    const tab = await reloaded(handler);
    const following = tab.resumeStream();
    await until(() => expect(tab.status).toBe('streaming'));
    shipping.open();
    await following;
    expect([tab.lines.slice(1), executed]).toEqual([
      ['tool-order output-available "Shipped."', 'tool-pay output-available {"done":5}', 'assistant: Done.'],
      ['pay 5'],
    ]);
  });

  test.each(['has gone', 'lost its server'])('starts no call that acts for a browser that %s', async (how) => {
    const [rest, { backend }] = [gate(), memoryStore()];
    let isAlive = true;
    const store = createStore({ ...backend, write: (change) => isAlive && backend.write(change) }, { leaseMs: 200 });
    async function* slow() {
      yield 'I will pay.';
      await rest.opened;
      yield calling('pay', { amount: 5 });
    }
    const first = shop([slow], { config: { store } });
    const browser = new Browser(first.handler);
    browser.sendMessage({ text: 'Pay.' });
    await until(() => expect(browser.lines).toHaveLength(2));
    if (how === 'has gone') await browser.stop().then(rest.open);
    else isAlive = false;

    const next = shop([() => (how === 'has gone' ? 'Paid.' : calling('pay', { amount: 5 })), 'Paid.'], {
      config: { store: createStore(backend) },
    });
    startWorker(next.agent);
    await until(async () =>
      expect(await next.stored()).toMatchObject({ status: 'suspended', pending: [{ tool: 'pay' }] }),
    );
    expect([first.executed, next.executed]).toEqual([[], []]);
    const tab = await reloaded(next.handler);
    await tab.answer(true);
    await tab.sendMessage();
    expect([next.executed, tab.lines.at(-1)]).toEqual([['pay 5'], 'assistant: Paid.']);
  });
});
