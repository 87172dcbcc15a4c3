import type * as Sdk from 'ai';
import { clientTool, type ToolContext, tool } from 'runchart';
import { connectChat, partsOf, waitingCalls } from 'runchart/chat';
import type { ChatHandler } from 'runchart/http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { API, breaks, calling, gate, plainState, says, shop, streaming, until, writes } from './shop.ts';

/** A `fetch` to a handler that can be cut. While it is `deaf`, requests arrive and their responses do not. */
function networkTo(handler: ChatHandler) {
  const network = {
    state: 'up' as 'up' | 'down' | 'deaf',
    requests: [] as string[],
    open: new AbortController(),
    cut() {
      network.state = 'down';
      network.open.abort(new TypeError('network error'));
      network.open = new AbortController();
    },
    async fetch(url: string | URL | Request, init?: RequestInit) {
      const { state, open } = network;
      if (state === 'down') throw new TypeError('Failed to fetch');
      network.requests.push(`${init?.method} ${String(url).slice(API.length).split('?')[0]}`);
      const response = await new Promise<Response>((resolve, reject) => {
        init?.signal?.addEventListener('abort', () => reject(init.signal?.reason));
        handler(new Request(url, init)).then(resolve, reject);
      });
      if (state === 'deaf') throw new TypeError('Failed to fetch');
      return new Response(response.body?.pipeThrough(new TransformStream(), { signal: open.signal }), response);
    },
  };
  return network;
}

function tabStorage() {
  const items = new Map<string, string>();
  return {
    getItem: (key: string) => items.get(key) ?? null,
    setItem: items.set.bind(items),
    removeItem: items.delete.bind(items),
  };
}

type Handed = { toolCall: { toolCallId: string } };
type Setting = { storage?: ReturnType<typeof tabStorage>; user?: string; onToolCall?(handed: Handed): void };

/** What a page does with one release of the AI SDK. */
export function clientSuite(sdk: () => typeof Sdk): void {
  const newChat = (init: object) => {
    class Chat extends sdk().AbstractChat<Sdk.UIMessage> {}
    return new Chat({ ...init, state: plainState() });
  };

  function open(handler: ChatHandler, { storage = tabStorage(), user = 'ann', ...init }: Setting = {}) {
    const network = networkTo(handler);
    const options = { id: 'chat', api: API, headers: { user }, fetch: network.fetch, pollMs: 20, storage };
    const link = connectChat(options, (given) => newChat({ ...given, ...init }));
    onTestFinished(link.close);
    const { chat } = link;
    const parts = () => chat.messages.flatMap(partsOf);
    const lines = () =>
      parts().map((part) => ('text' in part ? part.text : 'tool' in part ? `${part.tool} ${part.status}` : part.type));
    const shows = (...expected: string[]) => until(() => expect(lines()).toEqual(expected));
    const rests = (...expected: string[]) => until(() => expect([lines(), chat.status]).toEqual([expected, 'ready']));
    const approve = () => link.answer({ id: waitingCalls(chat.messages)[0]?.wait?.id as string, approved: true });
    return { link, chat, network, storage, parts, lines, shows, rests, approve };
  }

  const canAnswer = () => true;
  const REFUND = [calling('refund', { amount: 500 }), 'Done.', 'Later.'];

  async function asked(setting: Parameters<typeof shop>[1] = { canAnswer }) {
    const made = shop(REFUND, setting);
    const tab = open(made.handler);
    await tab.chat.sendMessage({ text: 'Refund.' });
    await tab.rests('Refund.', 'refund waiting');
    return { ...made, ...tab };
  }

  function counting() {
    const [second, third] = [gate(), gate()];
    const model = streaming([says('One, '), () => second.opened, says('two, '), () => third.opened, says('three.')]);
    return { ...shop([], { config: { model } }), second, third };
  }

  describe('with the AI SDK alone', () => {
    const plain = (handler: ChatHandler) => {
      const transport = new (sdk().DefaultChatTransport)({
        api: API,
        headers: { user: 'ann' },
        fetch: networkTo(handler).fetch,
      });
      return newChat({ id: 'chat', transport });
    };

    test('every kind of chunk is understood, and an approval is answered', async () => {
      const report = tool({
        name: 'report',
        description: 'Report',
        input: z.object({}),
        execute(_, ctx) {
          ctx.progress({ done: 1n as never, total: 2 });
          throw new Error('Lost.');
        },
      });
      const model = streaming(
        [says('Half'), ...writes('a', 'pay', '{"amo', breaks)],
        [
          { type: 'reasoning-delta', id: 'r', delta: 'Hm.' },
          { type: 'source', url: 'https://shop.test/tea' },
          { type: 'file', mediaType: 'image/png', data: 'AQID' },
          ...writes('b', 'refund', '{"amount"', ':5}'),
          ...writes('c', 'report', '{}'),
        ],
        writes('d', 'final_output', '{"total"', ':5}'),
      );
      const config = { model, output: z.object({ total: z.number() }) };
      const { handler, executed } = shop([], { canAnswer, tools: [report], config });
      const chat = plain(handler);
      await chat.sendMessage({ text: 'Go.' });
      const [call] = waitingCalls(chat.messages);
      expect([chat.error, call]).toMatchObject([undefined, { input: { amount: 5 }, wait: { canAnswer: true } }]);
      await chat.addToolApprovalResponse({ id: call.wait?.id as string, approved: true });
      await chat.sendMessage();
      expect([chat.error, executed]).toEqual([undefined, ['refund 5']]);
      expect(chat.messages[1].parts).toContainEqual({ type: 'data-progress', id: 'c', data: { done: '1', total: 2 } });
      expect(partsOf(chat.messages[1])).toMatchObject([
        { type: 'reasoning' },
        { tool: 'refund', status: 'ok' },
        { tool: 'report', status: 'unknown' },
        { type: 'file' },
        { type: 'source-url' },
        { tool: 'final_output', status: 'ok' },
        { type: 'output', partial: { total: 5 } },
      ]);
    });
  });

  describe('a reply', () => {
    test('shows arguments, progress and output as they are written', async () => {
      const [written, packed, summed] = [gate(), gate(), gate()];
      const pack = tool({
        name: 'pack',
        description: 'Pack',
        input: z.object({ item: z.string() }),
        async execute(_, ctx) {
          ctx.progress({ message: 'Taping.', done: 1, total: 2 });
          await packed.opened;
          return 'Packed.';
        },
      });
      const model = streaming(
        writes('a', 'pack', '{"item":"te', () => written.opened, 'apot"}'),
        writes('b', 'final_output', '{"note":"On its', () => summed.opened, ' way."}'),
      );
      const { handler } = shop([], { tools: [pack], config: { model, output: z.object({ note: z.string() }) } });
      const { chat, parts } = open(handler);
      const endsWith = (part: object, of = parts) => until(() => expect(of().at(-1)).toMatchObject(part));
      chat.sendMessage({ text: 'Pack.' });
      await endsWith({ tool: 'pack', status: 'writing', input: { item: 'te' } });
      written.open();
      const running = { status: 'running', input: { item: 'teapot' }, progress: { message: 'Taping.', done: 1 } };
      await endsWith(running);
      await endsWith(running, open(handler).parts);
      packed.open();
      await endsWith({ type: 'output', partial: { note: 'On its' } });
      summed.open();
      await endsWith({ tool: 'final_output', status: 'ok', input: { note: 'On its way.' } });
    });

    test.each(['a', 'b'])('that is sent again shows only its last try, whose call has the id %s', async (id) => {
      const [shown, again] = [gate(), gate()];
      const model = streaming(
        [says('Half a'), ...writes('a', 'pay', '{"amo', () => shown.opened, breaks)],
        [says('Whole.'), ...writes(id, 'pay', '{"amount":', () => again.opened, '5}')],
        [says('Paid.')],
      );
      const { chat, shows, rests, parts } = open(shop([], { config: { model } }).handler);
      chat.sendMessage({ text: 'Pay.' });
      await shows('Pay.', 'Half a', 'pay writing');
      shown.open();
      await until(() => expect(parts()).toContainEqual(expect.objectContaining({ text: 'Whole.' })));
      await until(() =>
        expect(
          parts()
            .map(({ type }) => type)
            .sort(),
        ).toEqual(['call', 'text', 'text']),
      );
      again.open();
      await rests('Pay.', 'Whole.', 'pay ok', 'Paid.');
    });

    test('goes on after the network was cut', async () => {
      const { handler, second, third } = counting();
      const { chat, link, network, shows, rests, lines } = open(handler);
      chat.sendMessage({ text: 'Count.' });
      await shows('Count.', 'One, ');
      network.cut();
      await until(() => expect(link.getState().connection).toBe('offline'));
      expect(lines()).toEqual(['Count.', 'One, ']);
      second.open();
      network.state = 'up';
      await shows('Count.', 'One, two, ');
      third.open();
      await rests('Count.', 'One, two, three.');
      expect([link.getState(), chat.error]).toMatchObject([{ connection: 'online', unsent: [] }, undefined]);
    });

    test('reaches a tab that was open already, which then only asks for changes', async () => {
      const { handler, second, third } = counting();
      const [first, other] = [open(handler), open(handler)];
      first.chat.sendMessage({ text: 'Count.' });
      await other.shows('Count.', 'One, ');
      second.open();
      third.open();
      await other.rests('Count.', 'One, two, three.');
      const { requests } = other.network;
      await until(() => expect(requests.slice(-5)).toEqual(Array(5).fill('GET /chat/changes')));
      expect(requests.filter((each) => each !== 'GET /chat/changes')).toEqual(['GET /chat/stream']);
    });

    test('that is stopped in a call says that the outcome is unknown, and then what it was', async () => {
      const { handler, hold, executed } = shop([calling('pay', { amount: 5 })]);
      const paid = gate();
      hold.until = paid.opened;
      const { chat, rests } = open(handler);
      chat.sendMessage({ text: 'Pay.' });
      await until(() => expect(executed).toHaveLength(1));
      await chat.stop();
      await rests('Pay.', 'pay unknown');
      await open(handler).rests('Pay.', 'pay unknown');
      paid.open();
      await rests('Pay.', 'pay ok');
    });

    /** Holds each request of one method, as a slow `authorize` does. */
    function slowAt(method: string, handler: ChatHandler) {
      const [reached, passed] = [gate(), gate()];
      const slow: ChatHandler = async (request) => {
        if (request.method !== method) return handler(request);
        reached.open();
        await passed.opened;
        return handler(request);
      };
      return { slow, reached: reached.opened, pass: passed.open };
    }

    test('that is stopped starts no action while the stop is on its way, and a message sent at once follows it', async () => {
      const rest = gate();
      const paying = [says('I will pay.'), () => rest.opened, ...writes('a', 'pay', '{"amount":5}')];
      const { handler, executed, stored } = shop([], { config: { model: streaming(paying, [says('Yes?')]) } });
      const { slow, reached, pass } = slowAt('DELETE', handler);
      const { link, chat, shows, rests } = open(slow);
      chat.sendMessage({ text: 'Pay.' });
      await shows('Pay.', 'I will pay.');
      chat.stop();
      chat.sendMessage({ text: 'Wait.' });
      await reached;
      await shows('Pay.', 'I will pay.', 'Wait.');
      rest.open();
      await until(async () => expect((await stored())?.status).not.toBe('running'));
      expect([executed, chat.status, link.getState().unsent]).toEqual([[], 'submitted', []]);
      pass();
      await rests('Pay.', 'I will pay.', 'pay cancelled', 'Wait.', 'Yes?');
      expect([executed, link.getState().unsent]).toEqual([[], []]);
    });

    test('that is stopped before its message has arrived starts no action, and is ended when it has', async () => {
      const { handler, executed, stored } = shop([calling('pay', { amount: 5 })]);
      const { slow, reached, pass } = slowAt('POST', handler);
      const { link, chat, network } = open(slow);
      chat.sendMessage({ text: 'Pay.' });
      await reached;
      const stopped = chat.stop();
      await until(() => expect(network.requests).toContain('DELETE /chat/stream'));
      await stopped;
      await until(() => expect(link.getState().unsent).toMatchObject([{ text: 'Pay.' }]));
      pass();
      await until(async () => expect((await stored())?.status).toBe('cancelled'));
      await until(() => expect([executed, link.getState().unsent, chat.error]).toEqual([[], [], undefined]));
    });

    test('that failed says so after a reload too, and goes on with regenerate', async () => {
      const { handler } = shop([() => Promise.reject(new Error('No.')) as never, 'Hello.']);
      await open(handler).chat.sendMessage({ text: 'Hi.' });
      const { link, chat, rests } = open(handler);
      await until(() => expect(link.getState().hasFailed).toBe(true));
      await chat.regenerate();
      await rests('Hi.', 'Hello.');
      expect(link.getState().hasFailed).toBe(false);
    });
  });

  describe('a message', () => {
    test('that is sent offline is marked unsent, also after a reload, and is sent once by a retry', async () => {
      const { handler, model } = shop(['Hello.']);
      const first = open(handler);
      first.network.cut();
      await first.chat.sendMessage({ text: 'Hi.' });
      expect([first.lines(), first.link.getState().unsent]).toMatchObject([[], [{ text: 'Hi.' }]]);
      first.link.close();

      const { link, rests, storage } = open(handler, { storage: first.storage });
      await until(() => expect(link.getState().unsent).toMatchObject([{ text: 'Hi.' }]));
      expect(model.requests).toEqual([]);
      await link.resend(link.getState().unsent[0].id);
      await rests('Hi.', 'Hello.');
      expect([link.getState().unsent, storage.getItem(`runchart ${API} chat`)]).toEqual([[], null]);
    });

    test('that arrived, although its response was lost, is not left unsent', async () => {
      const { handler, model } = shop(['Hello.']);
      const { chat, link, network, rests } = open(handler);
      network.state = 'deaf';
      await chat.sendMessage({ text: 'Hi.' });
      expect(link.getState().unsent).toHaveLength(1);
      network.state = 'up';
      await rests('Hi.', 'Hello.');
      await until(() => expect([link.getState().unsent, model.requests.length]).toEqual([[], 1]));
    });

    test('from a second tab during a reply is marked unsent, with the reason', async () => {
      const { handler, second, third } = counting();
      open(handler).chat.sendMessage({ text: 'Count.' });
      const { chat, link, shows, rests } = open(handler);
      await shows('Count.', 'One, ');
      await chat.sendMessage({ text: 'Hello?' });
      expect(link.getState().unsent).toMatchObject([
        { text: 'Hello?', reason: expect.stringContaining('still working') },
      ]);
      second.open();
      third.open();
      await rests('Count.', 'One, two, three.');
      link.discard(link.getState().unsent[0].id);
      expect(link.getState().unsent).toEqual([]);
    });

    test('that is refused keeps the words of the server', async () => {
      const { chat, link } = open(shop([], { authorize: () => undefined }).handler);
      await chat.sendMessage({ text: 'Hi.' });
      const reason = 'The request is not authorized.';
      await until(() => expect(link.getState()).toMatchObject({ problem: reason, unsent: [{ reason }] }));
    });
  });

  describe('an approval', () => {
    test("is posted by itself, whether by the link or by the AI SDK's own method", async () => {
      const [first, second] = [await asked(), await asked()];
      await first.approve();
      await second.chat.addToolApprovalResponse({
        id: waitingCalls(second.chat.messages)[0].wait?.id as string,
        approved: false,
      });
      await first.rests('Refund.', 'refund ok', 'Done.');
      await second.rests('Refund.', 'refund denied', 'Done.');
      expect([first.executed, second.executed]).toEqual([['refund 500'], []]);
    });

    test('that is given offline is taken back, and runs nothing later', async () => {
      const { network, approve, link, chat, rests, executed } = await asked();
      network.cut();
      await approve();
      await until(() => expect(link.getState().problem).toContain('was not sent'));
      await rests('Refund.', 'refund waiting');
      network.state = 'up';
      await until(() => expect(link.getState().connection).toBe('online'));
      await chat.sendMessage({ text: 'Never mind.' });
      await rests('Refund.', 'refund cancelled', 'Never mind.', 'Done.');
      expect(executed).toEqual([]);
    });

    test('from someone who may not give it is refused, and the call still waits', async () => {
      const { approve, link, rests, executed } = await asked({});
      await approve();
      await until(() => expect(link.getState().problem).toContain('You may not'));
      await rests('Refund.', 'refund waiting');
      expect(executed).toEqual([]);
    });

    test('by a manager is acted on with no click', async () => {
      const { agent, threadId, chat, rests } = await asked({});
      await agent.answer(threadId, [{ type: 'approve', id: waitingCalls(chat.messages)[0].wait?.id as string }]);
      await rests('Refund.', 'refund ok', 'Done.');
    });

    test('by a manager shows its real outcome, when the customer types before the page has heard', async () => {
      const { agent, threadId, chat, rests, executed, network } = await asked({});
      network.cut();
      await agent.answer(threadId, [{ type: 'approve', id: waitingCalls(chat.messages)[0].wait?.id as string }]);
      network.state = 'up';
      await chat.sendMessage({ text: 'Any news?' });
      await rests('Refund.', 'refund ok', 'Any news?', 'Done.');
      expect(executed).toEqual(['refund 500']);
    });
  });

  describe('a durable tool', () => {
    const stepped = (execute: (ctx: ToolContext) => Promise<unknown>) => [
      tool({
        name: 'order',
        description: 'Order',
        input: z.object({}),
        idempotency: 'steps',
        execute: (_, ctx) => execute(ctx),
      }),
    ];
    const waitsFor = (tab: ReturnType<typeof open>, wait: object) =>
      until(() => expect(waitingCalls(tab.chat.messages)).toMatchObject([{ wait }]));

    test('shows its question as an approval, and its event and its timer as waits', async () => {
      const charges: number[] = [];
      const tools = stepped(async (ctx) => {
        await ctx.step('charge', () => charges.push(1));
        await ctx.ask('ship', { reason: 'Ship it?', details: { to: 'Oslo' } });
        await ctx.waitFor('delivered');
        await ctx.sleep('cool-off', 400);
        return 'Delivered.';
      });
      const { handler, agent, threadId } = shop([calling('order'), 'Done.'], { tools, canAnswer });
      const tab = open(handler);
      await tab.chat.sendMessage({ text: 'Order.' });
      await waitsFor(tab, {
        kind: 'approval',
        name: 'ship',
        reason: 'Ship it?',
        details: { to: 'Oslo' },
        canAnswer: true,
      });
      await tab.approve();
      for (const each of [tab, open(handler)])
        await waitsFor(each, { kind: 'event', name: 'delivered', canAnswer: false, id: undefined });
      await agent.signal(threadId, 'delivered', null);
      await waitsFor(tab, { kind: 'timer', expiresAt: expect.any(Number) });
      await tab.rests('Order.', 'order ok', 'Done.');
      expect(charges).toEqual([1]);
    });

    test('shows its question before a timer that began first', async () => {
      const tools = stepped((ctx) =>
        Promise.all([ctx.sleep('later', 60_000), ctx.ask('ship', { reason: 'Ship it?' })]),
      );
      const tab = open(shop([calling('order')], { tools, canAnswer }).handler);
      await tab.chat.sendMessage({ text: 'Order.' });
      await waitsFor(tab, { name: 'ship' });
      await tab.approve();
      await waitsFor(tab, { name: 'later' });
    });
  });

  test('a call that waits is answered through another server, while its sibling still runs', async () => {
    const slow = gate();
    const look = tool({
      name: 'look',
      description: 'Look',
      input: z.object({}),
      execute: () => slow.opened.then(() => 1),
    });
    const { handler, serve, executed } = shop([{ calls: [{ tool: 'look' }, { tool: 'refund' }] }, 'Done.'], {
      tools: [look],
      canAnswer,
    });
    const other = serve();
    const { chat, shows, rests, approve } = open((request) => (request.url === API ? handler : other)(request));
    chat.sendMessage({ text: 'Go.' });
    await shows('Go.', 'look running', 'refund waiting');
    await approve();
    await shows('Go.', 'look running', 'refund ok');
    slow.open();
    await rests('Go.', 'look ok', 'refund ok', 'Done.');
    expect(executed).toHaveLength(1);
  });

  test('"always allow" approves the later calls', async () => {
    const { handler, executed } = shop([REFUND[0], 'Done.', REFUND[0], 'Done.'], {
      canAnswer,
      canRemember: () => true,
    });
    const { chat, link, rests } = open(handler);
    await chat.sendMessage({ text: 'Refund.' });
    const [{ wait }] = waitingCalls(chat.messages);
    await link.answer({ id: wait?.id as string, approved: true, remember: wait?.canRemember });
    await rests('Refund.', 'refund ok', 'Done.');
    await chat.sendMessage({ text: 'Again.' });
    expect(executed).toEqual(['refund 500', 'refund 500']);
  });

  describe('a client call', () => {
    const tools = [clientTool({ name: 'print', description: 'Print', input: z.object({}) })];

    test('is run once across tabs, and its output is sent until it arrives', async () => {
      const { handler, model } = shop([calling('print'), 'Printed.'], { tools });
      const handed: string[] = [];
      const onToolCall = ({ toolCall }: Handed) => void handed.push(toolCall.toolCallId);
      const { chat, network, link, rests } = open(handler, { onToolCall });
      await chat.sendMessage({ text: 'Print.' });
      const other = open(handler, { onToolCall });
      await until(() =>
        expect(other.network.requests.slice(1, 4)).toEqual([
          'GET /chat/stream',
          'GET /chat/changes',
          'GET /chat/changes',
        ]),
      );
      await other.rests('Print.', 'print client');
      network.cut();
      await chat.addToolOutput({ tool: 'print', toolCallId: handed[0], output: 'One page.' });
      await until(() => expect(link.getState().connection).toBe('offline'));
      network.state = 'up';
      await rests('Print.', 'print ok', 'Printed.');
      await other.rests('Print.', 'print ok', 'Printed.');
      expect([handed.length, model.requests[1]?.results[0]?.value]).toEqual([1, 'One page.']);
    });

    test('that began to wait with no page open is handed to the next', async () => {
      const { handler, agent, threadId } = shop([calling('print'), 'Printed.'], { tools });
      await agent.run('Print.', { threadId, owner: 'ann' });
      const { chat, rests } = open(handler, {
        onToolCall: ({ toolCall: { toolCallId } }: Handed) =>
          void chat.addToolOutput({ tool: 'print', toolCallId, output: 1 }),
      });
      await rests('print ok', 'Printed.');
    });
  });
}
