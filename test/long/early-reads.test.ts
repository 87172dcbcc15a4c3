import { type AgentConfig, capability, foldJournal, memoryStore, ToolError } from 'runchart';
import type { Reply } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, type SpyTool, spy, type ToolOptions, throws, told } from '../support/agents.ts';
import { advance, gate, idle, never, useTestClock } from '../support/clock.ts';
import { outcomes, watch } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

useTestClock();

const read = (name = 'look', options: ToolOptions = {}) => spy(name, { idempotency: 'read-only', ...options });
const dropped = throws(Object.assign(new Error('Dropped.'), { isRetryable: true }));

/** A Run whose first reply has streamed `start`, and goes on with what `finish` is given. */
async function midReply(tools: SpyTool[], start: Reply, config: Partial<AgentConfig> = {}, bindings = {}) {
  const rest = gate<() => Reply>();
  let requests = 0;
  async function* reply() {
    yield start;
    yield (await rest.opened)();
  }
  const agent = agentWith(tools, () => (requests++ === 0 ? reply() : 'Done.'), config);
  const run = await watch(agent.stream('Go.', { threadId: 't', bindings }));
  await advance(0);
  const finish = async (more: () => Reply = () => ({})) => {
    rest.open(more);
    await advance(1000);
    return run.result;
  };
  return { agent, run, finish };
}

test.each([undefined, memoryStore()])(
  'a read runs while its reply streams, once, and is told after it (%#)',
  async (store) => {
    const [look, slow, pay] = [
      read(),
      read('slow', { execute: () => new Promise((done) => setTimeout(done, 500, 'late')) }),
      spy('pay'),
    ];
    const { agent, run, finish } = await midReply([look, slow, pay], calls('look', 'slow'), { store });
    expect([look.runs.length, slow.runs.length, run.of('call-start')]).toEqual([1, 1, []]);

    const result = await finish(() => calls('pay'));
    expect([outcomes(result), told(agent), look.runs.length, result.usage.toolCalls]).toEqual([
      ['ok', 'ok', 'ok'],
      ['look done', 'late', 'pay done'],
      1,
      3,
    ]);
    const types = run.events
      .filter((each) => each.type === 'reply' || ('id' in each && each.id === result.calls[0]?.id))
      .map(({ type }) => type);
    expect(types).toEqual(['reply', 'call-start', 'call-checked', 'call-executing', 'reply']);
    expect(look.contexts[0]?.callId).toBe(result.calls[0]?.id);
    if (store) expect(foldJournal(await journalOf(store, 't'))).toEqual(result.state);
  },
);

test.each<[string, SpyTool[], Partial<AgentConfig>?]>([
  ['acts', [spy('look')]],
  ['is exclusive', [read('look', { exclusive: true })]],
  ['asks', [read('look', { permission: 'ask' })]],
  ['is denied', [read('look', { permission: () => 'deny' })]],
  ['has invalid arguments', [read('look', { input: z.object({ id: z.string() }) as never })]],
  ['comes after one that acts', [spy('pay'), read()]],
  ['comes after an exclusive one', [read('alone', { exclusive: true }), read()]],
  ['is past limits.toolCalls', [read()], { limits: { toolCalls: 0 } }],
  [
    'has yet to pass a hook',
    [read()],
    { capabilities: [capability({ id: 'guard', wrapRequest: (request, next) => next(request) })] },
  ],
])('a call that %s does not start early, and ends as it would have', async (_, tools, config) => {
  const reply = calls(...tools.map(({ name }) => name));
  const { finish } = await midReply(tools, reply, config);
  expect(tools.flatMap(({ runs }) => runs)).toEqual([]);
  const [streamed, whole] = [await finish(), await agentWith(tools, [reply], config).run('Go.')];
  expect([streamed.status, outcomes(streamed)]).toEqual([whole.status, outcomes(whole)]);
});

test('a policy is asked once, before the read', async () => {
  const [look, seen] = [read(), [] as number[]];
  const policy = () => seen.push(look.runs.length) && 'allow';
  const { finish } = await midReply([look], calls('look'), {}, { policy });
  expect([look.runs.length, outcomes(await finish()), seen]).toEqual([1, ['ok'], [0]]);
});

test('no more start than there are slots', async () => {
  const look = read();
  const reply = calls(['look', { n: 1 }], ['look', { n: 2 }], ['look', { n: 3 }]);
  const { finish } = await midReply([look], reply, { limits: { concurrency: 2 } });
  expect([look.runs.length, outcomes(await finish()), look.runs.length]).toEqual([2, ['ok', 'ok', 'ok'], 3]);
});

test.each<[string, ToolOptions, string]>([
  ['refuses', { execute: throws(new ToolError('No.')) }, 'failed'],
  ['times out', { execute: never, timeoutMs: 100, retries: 0 }, 'unknown'],
  ['has finished before its time ran out', { timeoutMs: 100 }, 'ok'],
])('an early read that %s ends so when the reply does', async (_, options, outcome) => {
  const { finish } = await midReply([read('look', options)], calls('look'));
  await advance(200);
  expect(outcomes(await finish())).toEqual([outcome]);
});

describe.each([undefined, 'stored'])('when the reply comes to nothing (%s)', (stored) => {
  async function started() {
    const [look, slow, store] = [read(), read('slow', { execute: never }), stored ? memoryStore() : undefined];
    return { look, slow, store, ...(await midReply([look, slow], calls('look', 'slow'), { store })) };
  }

  test.each(['fails', 'is filtered', 'is cancelled'])(
    'because it %s, its reads are cancelled and leave nothing',
    async (how) => {
      const { slow, store, run, finish } = await started();
      if (how === 'is cancelled') run.send({ type: 'cancel' });
      const result = await finish(how === 'fails' ? dropped : () => ({ finishReason: 'content-filter' }));
      await idle();
      expect([result.status, slow.contexts[0]?.signal.aborted]).toEqual([
        { fails: 'completed', 'is filtered': 'failed', 'is cancelled': 'cancelled' }[how],
        true,
      ]);
      expect([result.calls, result.unknown, result.state.calls]).toEqual([[], [], []]);
      expect(JSON.stringify([run.events, store && (await journalOf(store, 't'))])).not.toContain(
        slow.contexts[0]?.callId,
      );
    },
  );

  test('because it is cut off, the model is told that none of its calls ran', async () => {
    const { slow, finish } = await started();
    const result = await finish(() => ({ finishReason: 'length' }));
    expect([result.status, outcomes(result), slow.contexts[0]?.signal.aborted]).toEqual([
      'completed',
      ['failed', 'failed'],
      true,
    ]);
  });
});

test('an early read whose actor crashes fails the Run in order: the others are cancelled and the Thread is let go', async () => {
  const [look, slow] = [read('look', { execute: never }), read('slow', { execute: never })];
  async function* reply() {
    yield calls('look', 'slow');
    await never();
  }
  let requests = 0;
  const agent = agentWith([look, slow], () => (requests++ === 0 ? reply() : 'Done.'), { store: memoryStore() });
  const actors = [];
  const inspect = ({ type, actorRef }) => void (type === '@xstate.actor' && actors.push(actorRef));
  const run = await watch(agent.stream('Go.', { threadId: 't', inspect }));
  await advance(0);
  // An error event that a machine does not handle crashes its actor, as a fault in an effect would.
  actors.find(({ id }) => id === '0').send({ type: 'xstate.error.actor.x', error: new Error('Broken.') });
  await advance(0);
  expect(slow.contexts[0]?.signal.aborted).toBe(true);
  expect(await run.result).toMatchObject({ status: 'failed', error: { code: 'internal' }, calls: [] });
  expect((await agent.run('Again.', { threadId: 't' })).output).toBe('Done.');
});

test.each([
  ['finishes', () => ({}), [{ value: ['a', 'b'] }]],
  ['fails', dropped, []],
])('what early reads set in their state is kept only with their results, when the reply %s', async (_, rest, kept) => {
  const look = read('look', {
    execute: ({ file }, { deps }) => deps.state.set([...(deps.state.get<string[]>() ?? []), file]),
  });
  const { finish } = await midReply([look], calls(['look', { file: 'a' }], ['look', { file: 'b' }]));
  expect([look.runs.length, (await finish(rest)).state.namespaces]).toMatchObject([2, kept]);
});
