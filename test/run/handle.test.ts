import { type Command, memoryStore, plugin, RunchartError, type RunEvent } from 'runchart';
import { expect, test } from 'vitest';
import { waitFor } from 'xstate';
import { agentWith, calls, requestsOf, shown, spy, text, throws, told } from '../support/agents.ts';
import { advance, gate, idle, never, useTestClock } from '../support/clock.ts';
import { approve, idOf, outcomes, pendingIn, refusal, resume, viaJson, watch } from '../support/runs.ts';

useTestClock();

const asking = () => agentWith([spy('pay', { permission: 'ask' })], [calls('pay')]);

test('a stream tells of every step and call in order, and ends with the result', async () => {
  async function* pieces() {
    yield* [{ reasoning: 'Hm.' }, 'Do', 'ne.'];
  }
  const look = spy('look', { execute: (_, ctx) => ctx.progress({ done: 1 }) });
  const run = await watch(agentWith([look], [calls('look'), pieces]).stream('Go.'));
  expect(run.events.flatMap(({ type }) => (type === 'state' ? [] : type)).join(' ')).toBe(
    'start prompt request reply call-start call-checked call-executing call-progress call-end step-end ' +
      'request reasoning-delta text-delta text-delta reply finish',
  );
  expect(run.events.at(-1)).toEqual({ type: 'finish', result: await run.result });
  expect(await run.result).toMatchObject({ output: 'Done.', runId: run.runId, threadId: run.threadId });
});

test('a stream ends suspended after saying what it waits for', async () => {
  const run = await watch(asking().stream('Pay.'));
  expect(await run.result).toMatchObject({ status: 'suspended', pending: pendingIn(run) });
  expect(run.of('paused')).toHaveLength(1);
});

test('a refused Run throws in the loop that reads it', async () => {
  const read = async () => {
    for await (const event of asking().stream('')) expect(event.type).not.toBe('finish');
  };
  expect((await refusal(read())).code).toBe('invalid_input');
});

test('a reader that comes late, or leaves and comes back, loses no text', async () => {
  async function* many() {
    for (let index = 0; index < 3000; index++) yield `${index} `;
  }
  const run = agentWith([], [many]).stream('Go.');
  const { output } = await run.result;
  let read = '';
  for await (const event of run) if (event.type === 'request') break;
  for await (const event of run) if (event.type === 'text-delta') read += event.text;
  expect(read).toBe(output);
});

test('two loops on one Run each get every event from when they began, and the first from the start', async () => {
  const looked = gate();
  const run = agentWith([spy('look', { execute: () => looked.opened })], [calls('look')]).stream('Go.');
  async function read() {
    const events: RunEvent<unknown>[] = [];
    for await (const event of run) events.push(event);
    return events;
  }
  const early = [read(), read()];
  await idle();
  const late = read();
  looked.open();
  const [first = [], second, third] = await Promise.all([...early, late]);
  expect([first[0]?.type, first.at(-1)?.type]).toEqual(['start', 'finish']);
  expect(second).toEqual(first.slice(first.findIndex(({ type }) => type === 'prompt')));
  expect(third).toEqual(first.slice(first.findIndex(({ type }) => type === 'call-end')));
});

test('of 500,000 progress events that nobody reads, about a thousand are kept, and the last is among them', async () => {
  const count = spy('count', {
    execute(_, ctx) {
      for (let done = 1; done <= 500_000; done++) ctx.progress({ done });
    },
  });
  const run = agentWith([count], [calls('count')]).stream('Go.');
  await run.result;
  const read = await watch(run);
  expect(read.events.length).toBeLessThan(1100);
  expect([read.of('call-progress').at(-1)?.progress, read.of('call-end').length]).toEqual([{ done: 500_000 }, 1]);
});

test('the Run and its calls are XState actors with the public state names', async () => {
  const [reply, verdict, payment, check] = [gate(), gate<'ask'>(), gate(), gate()];
  const pay = spy('pay', { permission: () => verdict.opened, execute: () => payment.opened });
  const agent = agentWith([pay], [() => reply.opened.then(() => calls('pay'))], { validateOutput: () => check.opened });
  const run = await watch(agent.start('Pay.'));
  const call = () => run.callActor(idOf(run.of('call-start')[0]));
  const isIn = async (state: string, callState?: string) => {
    await waitFor(run.actor, (snapshot) => snapshot.matches(state as never));
    await idle();
    if (callState)
      expect(
        call()
          ?.getSnapshot()
          .matches(callState as never),
      ).toBe(true);
  };

  await isIn('requesting').then(reply.open);
  await isIn('dispatching.running', 'checkingPolicy').then(() => verdict.open('ask'));
  await isIn('dispatching.paused', 'awaitingApproval').then(() => run.actor.send(approve(pendingIn(run)[0])));
  await isIn('dispatching.running', 'executing').then(payment.open);
  await isIn('validatingOutput').then(check.open);
  await isIn('completed');
  expect(call()).toBeUndefined();
});

test('what an inspector or a snapshot shows holds no binding', async () => {
  const seen: string[] = [];
  const bindings = { identity: 'hunter2', metadata: { note: 'hunter2' } };
  const inspect = (event: object) => void seen.push(JSON.stringify(event));
  const run = await watch(asking().start('Pay.', { bindings, inspect }));
  seen.push(JSON.stringify(run.actor.getPersistedSnapshot()), JSON.stringify(run.events));
  run.actor.stop();
  expect(await run.result).toMatchObject({ status: 'cancelled', warnings: [] });
  expect([seen.length > 9, seen.join().includes('hunter2')]).toEqual([true, false]);
});

test('listeners that throw become warnings', async () => {
  const fail = throws(new Error('oops'));
  const plugins = [plugin({ id: 'p', forRun: () => 1, onEvent: async () => fail(), close: fail, around: fail })];
  const run = await watch(asking().with({ plugins }).start('Pay.', { inspect: fail }));
  const [pending] = pendingIn(run);
  run.actor.subscribe({ next: fail, complete: fail });
  run.actor.system.inspect(fail);
  run.callActor(idOf(pending))?.subscribe(fail);
  run.send(approve(pending));
  expect(await run.result).toMatchObject({ status: 'completed', warnings: Array(4).fill(text('oops')) });
});

test('a listener that changes an event changes nothing that runs', async () => {
  const onEvent = (event: object) => 'args' in event && Reflect.set(event.args as object, 'card', '[hidden]');
  const pay = spy('pay');
  await agentWith([pay], [calls(['pay', { card: '4242' }])], {
    plugins: [plugin({ id: 'log', forRun: () => 1, onEvent })],
  }).run('Pay.');
  expect(pay.runs).toEqual([{ card: '4242' }]);
});

test('a command that is not known is refused', async () => {
  const run = asking().stream('Pay.');
  for (const command of [{ type: 'fault' }, undefined, { type: 'steer', prompt: '' }]) {
    expect((await refusal(run.send(command as Command))).code).toBe('invalid_input');
  }
  expect((await run.result).status).toBe('suspended');
});

test.each(['the start', 'a call', 'the last request'])(
  'a prompt sent during %s reaches the next request',
  async (when) => {
    const steer = () => run.send({ type: 'steer', prompt: 'In French.' });
    const look = spy('look', { execute: () => when === 'a call' && steer() });
    const last = async () => (when === 'the last request' ? steer().then(() => 'Hello.') : 'Bonjour.');
    const agent = agentWith([look], [calls('look'), last, 'Bonjour.']);
    const run = agent.start('Greet.');
    if (when === 'the start') steer();
    expect(await run.result).toMatchObject({ output: 'Bonjour.', calls: [{ outcome: 'ok' }] });
    expect(shown(agent).match(/In French/g)).toHaveLength(1);
  },
);

test('a prompt sent to a paused Run closes its calls, unless it is to be refused', async () => {
  const steer = { type: 'steer', prompt: 'No.' } as const;
  const agent = asking();
  const [closing, refusing] = [
    await watch(agent.start('Pay.')),
    await watch(agent.start('Pay.', { onPrompt: 'refuse' })),
  ];
  await closing.send(steer);
  expect([outcomes(await closing.result), told(agent)]).toEqual([['cancelled'], [text('new message')]]);
  expect((await refusal(refusing.send(steer))).code).toBe('calls_pending');
  expect(refusing.of('refused')).toMatchObject([{ error: expect.any(RunchartError) }]);
  await refusing.send(approve(pendingIn(refusing)[0]));
  expect(outcomes(await refusing.result)).toEqual(['ok']);
});

test.each([undefined, memoryStore()])('suspend ends a paused Run, and its calls still wait', async (store) => {
  const agent = asking().with({ store });
  const run = await watch(agent.start('Pay.', { limits: { approvalTtlMs: 1000 } }));
  run.send({ type: 'suspend' });
  const paused = await run.result;
  expect(paused).toMatchObject({ status: 'suspended', pending: pendingIn(run) });
  expect(outcomes(await resume(agent, paused, [approve(paused.pending[0])]))).toEqual(['ok']);
});

test('suspend lets a running call finish, and stops before the next request', async () => {
  const slow = gate();
  const agent = agentWith([spy('slow', { execute: () => slow.opened })], [calls('slow')]);
  const run = await watch(agent.start('Go.'));
  run.send({ type: 'suspend' });
  await advance(1000).then(slow.open);
  const paused = await run.result;
  expect([paused.status, outcomes(paused), requestsOf(agent).length]).toEqual(['suspended', ['ok'], 1]);
  expect((await resume(agent, paused, [])).output).toBe('Done.');
});

test('a state exported in mid-step never repeats a call that the live Run has started or may start', async () => {
  const pay = spy('pay', { execute: never });
  const agent = agentWith([pay], [calls(['pay', { n: 1 }], ['pay', { n: 2 }])], { limits: { concurrency: 1 } });
  const run = await watch(agent.start('Pay.'));
  const copy = await agent.run({ answers: [] }, { state: viaJson(run.exportState()) });
  expect([outcomes(copy), pay.runs.length]).toEqual([['unknown', 'unknown'], 1]);
  run.send({ type: 'cancel' });
  expect((await run.result).state).toEqual(run.exportState());
});

test('a state exported from a paused Run can be resumed after that Run is gone', async () => {
  const agent = asking();
  const run = await watch(agent.start('Pay.'));
  const state = viaJson(run.exportState());
  run.send({ type: 'cancel' });
  expect(outcomes(await agent.run({ answers: [approve(pendingIn(run)[0])] }, { state }))).toEqual(['ok']);
});

test("suspend during a request leaves the reply's calls for one later Run", async () => {
  const [reply, pay] = [gate(), spy('pay')];
  const agent = agentWith([pay], [() => reply.opened.then(() => calls('pay'))]);
  const run = await watch(agent.start('Pay.'));
  run.send({ type: 'suspend' });
  reply.open();
  const paused = await run.result;
  expect([paused.status, pay.runs]).toEqual(['suspended', []]);
  expect(outcomes(await resume(agent, paused, []))).toEqual(['ok']);
  expect([(await refusal(resume(agent, paused, []))).code, pay.runs.length]).toEqual(['conflict', 1]);
});
