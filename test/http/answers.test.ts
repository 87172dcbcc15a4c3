import {
  lastAssistantMessageIsCompleteWithApprovalResponses as approvalsGiven,
  type ChatInit,
  lastAssistantMessageIsCompleteWithToolCalls as outputsGiven,
  type UIMessage,
  validateUIMessages,
} from 'ai';
import { clientTool, subagent, tool } from 'runchart';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Browser, calling, history, linesOf, post, reloaded, shop } from './shop.ts';

const AUTOMATIC: ChatInit<UIMessage> = { sendAutomaticallyWhen: (chat) => approvalsGiven(chat) || outputsGiven(chat) };
const canAnswer = () => true;
const REFUND = [calling('refund', { amount: 500 }), 'Done.', 'Later.'];

async function asked(setting: Parameters<typeof shop>[1], lines = REFUND, init?: ChatInit<UIMessage>) {
  const made = shop(lines, setting);
  const browser = new Browser(made.handler, init);
  await browser.sendMessage({ text: 'Go.' });
  return { ...made, browser };
}

const settled = (browser: Browser, last: string) =>
  vi.waitFor(() => expect([browser.status, browser.lines.at(-1)]).toEqual(['ready', last]), 20_000);

describe('by default', () => {
  test.each([
    ['no canAnswer', undefined],
    ['a canAnswer that says no', async () => false],
    ['a canAnswer that throws', () => Promise.reject(new Error('down'))],
    ['a canAnswer that returns another truthy value', () => 'no' as never],
  ])('with %s, a browser sees the call wait and cannot approve it', async (_name, canAnswer) => {
    const { browser, executed, stored } = await asked({ canAnswer });
    expect(browser.calls).toMatchObject([
      { state: 'approval-requested', callProviderMetadata: { runchart: { wait: { canAnswer: false } } } },
    ]);
    const before = await stored();
    await browser.answer(true);
    await browser.sendMessage();
    expect(browser.error?.message).toContain('You may not approve');
    expect([executed, await stored()]).toEqual([[], before]);
  });

  test('an approval cannot ride on a new message, nor a result be made up', async () => {
    const { browser, executed, model, stored } = await asked({});
    await browser.addToolOutput({ tool: 'refund', toolCallId: browser.calls[0]?.toolCallId as string, output: 'paid' });
    await browser.sendMessage();
    expect((await stored())?.pending).toHaveLength(1);
    await browser.answer(true);
    await browser.sendMessage({ text: 'I approved it.' });
    expect(executed).toEqual([]);
    expect(model.requests[1]?.results[0]?.value).toContain('was not run');
  });

  test("a manager's answer takes effect when the browser next connects", async () => {
    const { browser, agent, executed, stored, threadId } = await asked({});
    await browser.resumeStream();
    expect(browser.lines).toEqual(['user: Go.', 'tool-refund approval-requested']);
    await agent.answer(threadId, [
      { type: 'approve', id: (await stored())?.pending[0]?.id as string, args: { amount: 50 } },
    ]);
    await browser.resumeStream();
    expect(browser.lines).toEqual(['user: Go.', 'tool-refund output-available {"done":50}', 'assistant: Done.']);
    expect([executed, browser.calls[0]?.input]).toEqual([['refund 50'], { amount: 50 }]);
  });

  test('a browser that has fallen behind a Run elsewhere is brought up to date', async () => {
    const { browser, agent, executed, stored, threadId } = await asked({ canAnswer }, REFUND, AUTOMATIC);
    const id = (await stored())?.pending[0]?.id as string;
    await agent.run({ answers: [{ type: 'deny', id }] }, { threadId, owner: 'ann' });
    await browser.answer(true);
    await settled(browser, 'assistant: Done.');
    expect([executed, browser.calls[0]?.state]).toEqual([[], 'output-denied']);
  });

  test('the reason for asking and the resources go only to someone who may answer', async () => {
    const managed = { id: 'bank/wire', effects: 'write', resources: () => ['account/7'] } as const;
    const tools = [tool({ name: 'wire', description: 'Wire', input: z.object({}), managed, execute: () => 1 })];
    const authorize = () => ({
      owner: 'ann',
      bindings: { policy: () => ({ decision: 'ask', reason: 'fraud score 93' }) as const },
    });
    const sent = async (may: boolean) =>
      (await asked({ tools, authorize, canAnswer: () => may }, [calling('wire')])).browser.received();
    expect(await sent(false)).not.toMatch(/fraud|account/);
    expect(await sent(true)).toMatch(/fraud score 93.*account\/7/);
  });
});

describe('with canAnswer', () => {
  test('an approval after a reload runs the call once, in the name of the owner', async () => {
    const canAnswer = vi.fn(() => true);
    const { handler, executed, stored } = await asked({ canAnswer });
    await validateUIMessages({ messages: await history(handler) });
    const browser = await reloaded(handler, AUTOMATIC);
    await browser.answer(true);
    await settled(browser, 'assistant: Done.');
    await browser.sendMessage({ text: 'More.' });
    expect(canAnswer).toHaveBeenCalledWith(expect.objectContaining({ tool: 'refund', args: { amount: 500 } }), {
      owner: 'ann',
    });
    expect([executed, browser.traffic.length]).toEqual([['refund 500'], 2]);
    expect((await stored())?.state.calls[0]?.answers).toMatchObject([{ type: 'approve', by: 'ann' }]);
    expect(linesOf(await history(handler))).toEqual(browser.lines);
  });

  test('a denial reaches the model with its reason', async () => {
    const { browser, executed, model, handler } = await asked({ canAnswer }, REFUND, AUTOMATIC);
    await browser.answer(false, undefined, 'Too much.');
    await settled(browser, 'assistant: Done.');
    expect([executed, browser.calls[0]?.state]).toEqual([[], 'output-denied']);
    expect(model.requests[1]?.results[0]?.value).toContain('Too much.');
    await validateUIMessages({ messages: await history(handler) });
  });

  test('an approval sent to two processes at once, with altered arguments, runs once as it was shown', async () => {
    const { browser, handler, serve, executed } = await asked({ canAnswer });
    await browser.answer(true);
    Object.assign(browser.calls[0] as object, { input: { amount: 9000 } });
    const body = { id: 'chat', messages: browser.messages };
    const texts = await Promise.all([handler, serve()].map(async (each) => (await each(post(body))).text()));
    expect(texts).toEqual([expect.stringContaining('Done.'), expect.stringContaining('Done.')]);
    expect(executed).toEqual(['refund 500']);
  });

  test('a call that waits again is asked about afresh, and the old approval does not answer it', async () => {
    let reason = 'Over 100.';
    const authorize = () => ({ owner: 'ann', bindings: { policy: () => ({ decision: 'ask', reason }) as const } });
    const { browser, handler, executed } = await asked({ canAnswer, authorize }, [
      calling('pay', { amount: 500 }),
      'Done.',
    ]);
    const first = browser.calls[0]?.approval?.id;
    const unanswered = structuredClone(browser.messages);
    await browser.answer(true);
    const approved = structuredClone(browser.messages);
    reason = 'The payee is flagged.';
    await browser.sendMessage();

    const [resending, behind] = [approved, unanswered].map((messages) => new Browser(handler, { messages }));
    for (const tab of [resending, behind]) await tab.sendMessage();
    for (const { calls } of [browser, resending, behind, await reloaded(handler)]) {
      const wait = { reason: expect.stringContaining('flagged') };
      expect(calls).toMatchObject([{ state: 'approval-requested', callProviderMetadata: { runchart: { wait } } }]);
      expect(calls[0]?.approval?.id).not.toBe(first);
    }
    expect(executed).toEqual([]);
    await behind.answer(true);
    await behind.sendMessage();
    expect([executed, behind.lines.at(-1)]).toEqual([['pay 500'], 'assistant: Done.']);
  });

  test('an approval that never arrived does not ride on a later message', async () => {
    const { browser, executed, model } = await asked({ canAnswer });
    await browser.answer(true);
    await browser.sendMessage({ text: 'Never mind.' });
    expect([executed, model.requests[1]?.results[0]?.value]).toEqual([[], expect.stringContaining('was not run')]);
  });

  test('two calls are answered one at a time', async () => {
    const both = { calls: [1, 2].map((amount) => ({ tool: 'refund', args: { amount } })) };
    const { browser, executed } = await asked({ canAnswer }, [both, 'Done.']);
    await browser.answer(true);
    await browser.sendMessage();
    expect(browser.calls.map(({ state }) => state)).toEqual(['approval-requested', 'output-available']);
    await browser.answer(true);
    await browser.sendMessage();
    expect([executed, browser.lines.at(-1)]).toEqual([['refund 2', 'refund 1'], 'assistant: Done.']);
  });

  test('an approval of a call that a later message closed runs nothing, and the client does not loop', async () => {
    const { browser, executed } = await asked({ canAnswer }, REFUND, AUTOMATIC);
    await browser.sendMessage({ text: 'Never mind.' });
    await browser.answer(true);
    await browser.sendMessage();
    expect(browser.lines).toEqual([
      'user: Go.',
      expect.stringMatching(/^tool-refund output-error The call was not run/),
      'user: Never mind.',
      'assistant: Done.',
    ]);
    expect([executed, browser.traffic.length]).toEqual([[], 3]);
  });

  test("a sub-agent's call surfaces, and its text does not", async () => {
    const inner = shop([{ text: 'Inner thoughts.', calls: [{ tool: 'refund', args: { amount: 7 } }] }, 'Refunded.']);
    const tools = [
      subagent({ name: 'billing', description: 'Billing', agent: inner.agent.with({ store: undefined }) }),
    ];
    const { browser, handler } = await asked({ canAnswer, tools }, [
      calling('billing', { prompt: 'Refund.' }),
      'Done.',
    ]);
    expect(browser.lines).toEqual(['user: Go.', 'tool-billing input-available', 'tool-refund approval-requested']);
    await browser.answer(true);
    await browser.sendMessage();
    expect(browser.lines.slice(1)).toEqual([
      'tool-billing output-available "Refunded."',
      'tool-refund output-available {"done":7}',
      'assistant: Done.',
    ]);
    expect([inner.executed, linesOf(await history(handler))]).toEqual([['refund 7'], browser.lines]);
  });
});

describe('client tools', () => {
  function answering(handler: ReturnType<typeof shop>['handler']) {
    const seen: string[] = [];
    const browser: Browser = new Browser(handler, {
      ...AUTOMATIC,
      onToolCall({ toolCall: { toolName, toolCallId } }) {
        seen.push(toolName);
        browser.addToolOutput({ tool: toolName, toolCallId, output: 'Oslo' });
      },
    });
    return { browser, seen };
  }

  test('onToolCall gets only client calls, once, and an empty reply after one starts no loop', async () => {
    const { handler, model } = shop([{ calls: [{ tool: 'pay' }, { tool: 'locate' }] }, '']);
    const { browser, seen } = answering(handler);
    await browser.sendMessage({ text: 'Go.' });
    await vi.waitFor(() => expect([browser.traffic.length, browser.status]).toEqual([2, 'ready']), 20_000);
    expect(model.requests[1]?.results[1]).toMatchObject({ tool: 'locate', value: 'Oslo' });
    await browser.resumeStream();
    expect([seen, outputsGiven(browser)]).toEqual([['locate'], false]);
  });

  test('a client call reaches the browser only after its checks and its approval', async () => {
    const input = z.object({ text: z.string() });
    const tools = [clientTool({ name: 'copy', description: 'Copy', input, permission: 'ask' })];
    const { handler } = shop([calling('copy', { text: 5 }), calling('copy', { text: 'a' }), 'Done.'], {
      tools,
      canAnswer,
    });
    const { browser, seen } = answering(handler);
    await browser.sendMessage({ text: 'Go.' });
    expect(seen).toEqual([]);
    await browser.answer(true);
    await settled(browser, 'assistant: Done.');
    expect(seen).toEqual(['copy']);
  });

  describe('with no answer yet', () => {
    function sending(idempotency?: 'read-only' | 'key') {
      const tools = [
        clientTool({ name: 'send', description: 'Send', input: z.object({ to: z.string() }), idempotency }),
      ];
      const handed: unknown[] = [];
      const init: ChatInit<UIMessage> = { ...AUTOMATIC, onToolCall: ({ toolCall }) => void handed.push(toolCall) };
      return { ...shop([calling('send', { to: 'bob' }), 'Done.'], { tools }), handed, init };
    }

    test('one that acts is handed over once, and can still be answered after a reconnect', async () => {
      const { handler, serve, handed, init } = sending();
      const browser = new Browser(handler, init);
      await browser.sendMessage({ text: 'Go.' });
      await (await reloaded(serve(), init)).resumeStream();
      await browser.regenerate();
      await browser.resumeStream();
      expect([handed.length, browser.calls[0]?.input]).toEqual([1, { to: 'bob' }]);
      await browser.addToolOutput({ tool: 'send', toolCallId: browser.calls[0]?.toolCallId as string, output: 'sent' });
      await settled(browser, 'assistant: Done.');
    });

    test('one that began to wait with no browser there goes to one of the next', async () => {
      const { agent, threadId, serve, handed, init } = sending();
      await agent.run('Go.', { threadId, owner: 'ann' });
      const tabs = await Promise.all([1, 2, 3].map(() => reloaded(serve(), init)));
      await Promise.all(tabs.map((tab) => tab.resumeStream()));
      expect(handed).toHaveLength(1);
    });

    test.each(['read-only', 'key'] as const)('one that is %s is handed over on each reconnect', async (idempotency) => {
      const { handler, handed, init, stored } = sending(idempotency);
      const browser = new Browser(handler, init);
      await browser.sendMessage({ text: 'Go.' });
      await browser.resumeStream();
      const idempotencyKey = (await stored())?.pending[0]?.idempotencyKey;
      const call =
        idempotency === 'key' ? { providerMetadata: { runchart: { idempotencyKey } } } : { toolName: 'send' };
      expect(handed).toMatchObject([call, call]);
    });

    test('one that acts ends unknown when a new message closes it', async () => {
      const { handler, stored } = sending();
      const browser = new Browser(handler);
      await browser.sendMessage({ text: 'Go.' });
      await browser.sendMessage({ text: 'Did it work?' });
      expect(linesOf(await history(handler))[1]).toContain('outcome of this call is unknown');
      expect((await stored())?.unknown).toMatchObject([{ tool: 'send' }]);
    });
  });

  test('an output that was not yet sent goes with the next message', async () => {
    const { browser, model, handler } = await asked({}, [calling('locate'), 'Done.']);
    await browser.addToolOutput({ tool: 'locate', toolCallId: browser.calls[0]?.toolCallId as string, output: 'Oslo' });
    await browser.sendMessage({ text: 'Is it far?' });
    expect(model.requests[1]?.results[0]?.value).toBe('Oslo');
    expect(linesOf(await history(handler))).toEqual(browser.lines);
  });

  test("the browser's error reaches the model", async () => {
    const { browser, model } = await asked({}, [calling('locate'), 'Done.']);
    const toolCallId = browser.calls[0]?.toolCallId as string;
    await browser.addToolOutput({ state: 'output-error', tool: 'locate', toolCallId, errorText: 'No GPS.' });
    await browser.sendMessage();
    expect(model.requests[1]?.results).toEqual([{ tool: 'locate', value: 'No GPS.', isError: true }]);
  });

  test('an output that misses its schema is refused, and does not block the next message', async () => {
    const { browser, stored } = await asked({}, [calling('locate'), 'Done.']);
    await browser.addToolOutput({ tool: 'locate', toolCallId: browser.calls[0]?.toolCallId as string, output: 5 });
    await browser.sendMessage();
    expect(browser.error?.message).toContain('output schema');
    expect((await stored())?.pending).toHaveLength(1);
    await browser.sendMessage({ text: 'Skip it.' });
    expect(browser.lines.at(-1)).toBe('assistant: Done.');
  });
});
