import { type AgentConfig, type Capability, capability, memoryStore } from 'runchart';
import { functionModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, requestsOf, shown, spy, throws } from '../support/agents.ts';
import { gate, idle, never } from '../support/clock.ts';
import { outcomes, type Watched, watch } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

type Wrap = NonNullable<Capability['wrapRequest']>;

const wrapping = (...hooks: Wrap[]): Partial<AgentConfig> => ({
  capabilities: hooks.map((wrapRequest, index) => capability({ id: `hook${index}`, wrapRequest })),
  recovery: { baseDelayMs: 0 },
});
const saying = (text: string) => ({ content: [{ type: 'text' as const, text }] });
const dropped = throws(Object.assign(new Error('Dropped.'), { isRetryable: true }));

/** The text that a reader is left with, who starts again at each `retry`. */
const textShown = ({ events }: Watched): string =>
  events.reduce(
    (text, event) => (event.type === 'retry' ? '' : text + (event.type === 'text-delta' ? event.text : '')),
    '',
  );

test('the first hook is the outermost, and each may change the request and the reply', async () => {
  const adds =
    (mark: string): Wrap =>
    async (request, next) => {
      const reply = await next({ ...request, instructions: `${request.instructions ?? ''}${mark}` });
      return { ...reply, content: [...reply.content, { type: 'text', text: mark }] };
    };
  const agent = agentWith([], ['Hi'], wrapping(adds('a'), adds('b')));
  const { output, state } = await agent.run('Hello.');
  expect([requestsOf(agent)[0]?.messages[0], output]).toEqual([{ role: 'system', content: 'ab' }, 'Hiba']);
  expect(state.messages).toHaveLength(2);
});

test('what a hook changes in place in the messages is sent, and never kept', async () => {
  const edit: Wrap = (request, next) => {
    Object.assign(request.messages[0]?.content[0] as object, { text: 'Changed.' });
    return next(request);
  };
  const agent = agentWith([], [], wrapping(edit));
  const { state } = await agent.run('Hello.');
  expect([shown(agent).includes('Changed.'), JSON.stringify(state).includes('Changed.')]).toEqual([true, false]);
});

test('another model gets the request, and each call of next() is counted and in the journal', async () => {
  const store = memoryStore();
  const spare = Object.assign(
    functionModel(() => 'From the spare.'),
    { modelId: 'spare' },
  );
  const fallback: Wrap = (request, next) => next(request).catch(() => next({ ...request, model: spare }));
  const { output, usage } = await agentWith([], [dropped], { store, ...wrapping(fallback) }).run('Hi.', {
    threadId: 't',
  });
  expect([output, usage.requests]).toEqual(['From the spare.', 2]);
  const requests = (await journalOf(store, 't')).filter(({ type }) => type === 'request');
  expect(requests).toMatchObject([{ failed: expect.anything() }, { model: 'spare' }]);
});

test('a hook that asks without end is stopped by limits.requests', async () => {
  const greedy: Wrap = async (request, next) => {
    for (;;) await next(request);
  };
  const agent = agentWith([], [], { ...wrapping(greedy), limits: { requests: 3 } });
  expect([(await agent.run('Hi.')).error?.code, requestsOf(agent).length]).toEqual(['request_limit', 3]);
});

test('a hook may answer by itself, and the calls that it makes up are checked like any other', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const cached: Wrap = () => ({ content: [{ type: 'tool-call', toolCallId: 'c', toolName: 'pay', input: '{}' }] });
  const agent = agentWith([pay], [], wrapping(cached));
  const { pending } = await agent.run('Pay.');
  expect([pending.length, pay.runs, requestsOf(agent)]).toEqual([1, [], []]);
});

test('a tool that a hook took out cannot be called', async () => {
  const pay = spy('pay');
  const agent = agentWith(
    [pay],
    [calls('pay')],
    wrapping((request, next) => next({ ...request, tools: [] })),
  );
  expect([outcomes(await agent.run('Pay.')), pay.runs]).toEqual([['failed'], []]);
});

test('a reply that was cut off does not look whole because a hook rebuilt it', async () => {
  const pay = spy('pay');
  const rebuild: Wrap = async (request, next) => ({ content: (await next(request)).content });
  await agentWith([pay], [{ ...calls('pay'), finishReason: 'length' }], wrapping(rebuild)).run('Pay.');
  expect(pay.runs).toEqual([]);
});

test("a provider's failure that passes through is tried again, and a hook's own is not", async () => {
  const passing = agentWith(
    [],
    [dropped],
    wrapping((request, next) => next(request)),
  );
  expect([(await passing.run('Hi.')).error?.code, requestsOf(passing).length]).toEqual(['provider_error', 3]);

  const failing = agentWith(
    [],
    [],
    wrapping((request, next) => next(request).then(dropped)),
  );
  const { error, state, usage } = await failing.run('Hi.');
  expect([error?.code, usage.requests, usage.outputTokens, state.messages.length]).toEqual([
    'callback_failed',
    1,
    1,
    1,
  ]);
});

describe('what a hook returns is used or refused', () => {
  test.each<[string, Wrap, RegExp]>([
    ['no reply', (async (request, next) => void (await next(request))) as Wrap, /must return a reply/],
    ['a string', () => 'Hello.' as never, /must return a reply/],
    ['a part of no known type', () => ({ content: [{ type: 'song' }] }) as never, /must return a reply/],
    ['next() with nothing', (_, next) => next(undefined as never), /request/],
    ['a misspelt option', (request, next) => next(request, { quite: true } as never), /quite/],
    ['a misspelt field', (request, next) => next({ ...request, system: 'Be brief.' } as never), /system/],
    ['a model given by name', (request, next) => next({ ...request, model: 'gpt' as never }), /model/],
  ])('wrapRequest: %s', async (_, hook, message) => {
    const { error } = await agentWith([], [], wrapping(hook)).run('Hi.');
    expect(error).toMatchObject({ code: 'callback_failed', message: expect.stringMatching(message) });
  });

  test.each([{ system: 'Be brief.' }, 'Be brief.', { messages: 'none' }])('prepareRequest: %j', async (changes) => {
    const agent = agentWith([], [], {
      capabilities: [capability({ id: 'h', prepareRequest: () => changes as never })],
    });
    expect([(await agent.run('Hi.')).error?.code, requestsOf(agent)]).toEqual(['callback_failed', []]);
  });

  test('prepareRequest: another model', async () => {
    const route = capability({ id: 'route', prepareRequest: () => ({ model: functionModel(() => 'Routed.') }) });
    expect((await agentWith([], [], { capabilities: [route] }).run('Hi.')).output).toBe('Routed.');
  });
});

describe('readers of a stream', () => {
  const redacts =
    (quiet: boolean): Wrap =>
    async (request, next) => ({ ...(await next(request, { quiet })), ...saying('hidden') });

  test('are left with the reply that was kept', async () => {
    const run = await watch(agentWith([], ['SECRET'], wrapping(redacts(false))).stream('Hi.'));
    expect([textShown(run), run.of('retry').length, (await run.result).output]).toEqual(['hidden', 1, 'hidden']);
  });

  test('never see a quiet reply', async () => {
    const run = await watch(agentWith([], ['SECRET'], wrapping(redacts(true))).stream('Hi.'));
    expect([textShown(run), JSON.stringify(run.events).includes('SECRET')]).toEqual(['hidden', false]);
  });

  test('get an unchanged reply once', async () => {
    const run = await watch(
      agentWith(
        [],
        ['Hello.'],
        wrapping((request, next) => next(request)),
      ).stream('Hi.'),
    );
    expect([textShown(run), run.of('retry')]).toEqual(['Hello.', []]);
  });

  test('a cancel keeps none of the text that the hook has not seen', async () => {
    async function* half() {
      yield 'SECRET';
      await never();
    }
    const run = await watch(agentWith([], [half], wrapping(redacts(true))).stream('Hi.'));
    run.send({ type: 'cancel' });
    expect(JSON.stringify((await run.result).state)).not.toContain('SECRET');
  });
});

test('a hook that goes on after a cancel reaches no provider', async () => {
  const held = gate();
  const agent = agentWith(
    [],
    [],
    wrapping((request, next) => held.opened.then(() => next(request))),
  );
  const run = await watch(agent.stream('Hi.'));
  run.send({ type: 'cancel' });
  expect((await run.result).status).toBe('cancelled');
  held.open();
  await idle();
  expect(requestsOf(agent)).toEqual([]);
});
