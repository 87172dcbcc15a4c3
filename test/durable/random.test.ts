// Random bodies meet random events. Then everything is answered truthfully, and the Thread must come to a right end.
import { type Answer, createStore, memoryStore, type Run, type RunResult, type ThreadState } from 'runchart';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { stepsOf } from '../../src/thread/body.ts';
import { dueAtOf } from '../../src/thread/due.ts';
import { fold } from '../../src/thread/fold.ts';
import { readState } from '../../src/thread/read-state.ts';
import { recordAt, Thread } from '../../src/thread/thread.ts';
import { type Pending, pendingIn, type UnknownCall, unknownIn } from '../../src/thread/view.ts';
import { idle } from '../support/clock.ts';
import { viaJson } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';
import { picker } from './picker.ts';
import { randomAgent } from './random-body.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

const LEASE_MS = 3000;
const REFUSALS = ['conflict', 'unknown_call', 'store_failed', 'run_ended', 'invalid_answer', 'not_found'];

async function pass(ms: number): Promise<void> {
  vi.advanceTimersByTime(ms);
  await idle();
}

/** Moves the clock until the work is done. */
async function finish<Value>(work: Promise<Value>): Promise<Value> {
  let isDone = false;
  work.finally(() => (isDone = true)).catch(() => {});
  for (let turns = 0; !isDone; turns++) {
    if (turns === 400) throw new Error('It hangs.');
    await pass(turns < 100 ? 2 : 50);
  }
  return work;
}

async function play(seed: number, story: unknown[]): Promise<void> {
  const pick = picker(seed);
  const shared = pick([memoryStore, memoryStore, () => undefined])();
  const writeMs = pick([0, 1]);
  let failures = 0;
  const write = async (change: Parameters<NonNullable<typeof shared>['backend']['write']>[0]) => {
    if (writeMs) await new Promise((resume) => setTimeout(resume, writeMs));
    if (failures-- > 0) throw new Error('The disk is full.');
    return shared?.backend.write(change) as Promise<boolean>;
  };
  /** Called from inside each step and each listener. */
  let onMoment = () => {};
  const store = shared && createStore({ ...shared.backend, write }, { leaseMs: LEASE_MS });
  const { agent, bindings, plan, effects, tried, problems, credentials } = randomAgent(pick, store, () => onMoment());
  story.push(JSON.stringify({ ...plan, hasStore: !!store, writeMs }));
  const threadId = `thread-${seed}`;
  let state: ThreadState | undefined;
  const options = () => ({ threadId, bindings, ...(!store && state && { state: viaJson(state) }) });
  const current = async () => new Thread(threadId, store ? (await store.get(threadId))?.state : state);
  const tolerate = (error: { code: string; stack: string }) =>
    void (REFUSALS.includes(error.code) || problems.push(error.stack));

  const answerTo = ({ id, kind }: Pending, isKind = pick([true, true, true, false])): Answer[] => {
    if (kind === 'approval') return [{ type: isKind ? 'approve' : 'deny', id }];
    return kind === 'event' ? [{ type: 'resolve', id, value: 1 }] : [];
  };
  const truthAbout = ({ id, step }: UnknownCall): Answer =>
    step === undefined || effects.has(step)
      ? { type: 'resolve', id, value: step ?? null }
      : { type: 'reject', id, message: 'No.' };

  async function check(result: RunResult<unknown> | undefined): Promise<void> {
    if (!result) return;
    story.push(
      `  ${result.status} ${result.error?.code ?? ''} ${result.calls.map((call) => `${call.tool} ${call.outcome} ${call.error?.code}`)} [${[...effects.keys()]}]`,
    );
    for (const { error } of [result, ...result.calls])
      if (error?.code === 'internal' || error?.code === 'steps_changed')
        problems.push(`${error.message} ${(error.cause as Error)?.stack}`);
    state = result.state;
    readState(viaJson(state));
    const entries = shared ? await journalOf(shared, threadId).catch(() => []) : [];
    const last = entries.at(-1);
    if (last?.type !== 'run-end' || last.runId !== result.runId || state.unsaved) return;
    expect({ ...fold(undefined, 0, entries).export(), stored: true }).toEqual(state);
  }

  async function disturb(run: Run<unknown>): Promise<void> {
    const [ids, waits]: [string[], Pending[]] = [[], []];
    const sent: Promise<unknown>[] = [];
    const send = (command: Parameters<typeof run.send>[0]) =>
      sent.push(Promise.resolve(run.send(command)).catch(tolerate));
    const elsewhere = (work: () => Promise<unknown>) => store && sent.push(work().catch(tolerate));
    const events = {
      cancel: () => send({ type: 'cancel' }),
      cancelCall: () => ids.length > 0 && send({ type: 'cancelCall', id: pick(ids) }),
      steer: () => send({ type: 'steer', prompt: 'Wait.' }),
      suspend: () => send({ type: 'suspend' }),
      signal: () => send({ type: 'signal', name: `n${pick([0, 1, 2, 3, 4])}`, value: 1 }),
      answer: () =>
        waits
          .splice(0)
          .flatMap((each) => answerTo(each))
          .forEach(send),
      'answer elsewhere': () =>
        elsewhere(() =>
          agent.answer(
            threadId,
            waits.splice(0, 1).flatMap((each) => answerTo(each)),
          ),
        ),
      'cancel elsewhere': () => elsewhere(() => agent.cancel(threadId, pick([{}, { bindings }]))),
      'store fails': () => (failures = pick([1, 2, 50])),
    };
    (async () => {
      for await (const event of run) {
        if (event.type === 'call-executing') ids.push(event.id);
        if (event.type === 'call-waiting') waits.push(event.pending);
      }
    })().catch(() => {});
    let moments = pick(Array.from({ length: 60 }, (_, index) => index));
    onMoment = () => {
      if (--moments !== 0) return;
      const name = pick(['cancel', 'cancelCall', 'steer', 'suspend', 'answer'] as const);
      story.push(`  ${name}, from inside`);
      events[name]();
    };
    for (let left = pick([0, 1, 2, 3, 5]); left > 0; left--) {
      for (let ms = pick([0, 0, 1, 2, 3, 5, 8, 13, 24]); ms > 0; ms--) await pass(1);
      for (let turns = pick([0, 0, 3, 10, 30]); turns > 0; turns--) await undefined;
      const name = pick([...Object.keys(events), 'answer', 'answer']) as keyof typeof events;
      story.push(`  ${name}`);
      events[name]();
    }
    for (let ms = pick([0, 10, 40]); ms > 0; ms -= 2) await pass(2);
    send({ type: 'suspend' });
    await check(await finish(run.result.catch(tolerate)));
    onMoment = () => {};
    await finish(Promise.all(sent));
    failures = 0;
  }

  async function settle(): Promise<void> {
    for (const ms of [15, 20, 100, 1]) await pass(ms);
    if ((await store?.get(threadId))?.status === 'running') for (const ms of [LEASE_MS, 1, 1]) await pass(ms);
  }

  story.push('start');
  await disturb(agent[pick(['start', 'stream'] as const)]('Order.', options()));
  for (let rounds = pick([0, 1, 2, 3]); rounds > 0; rounds--) {
    if (store || pick([true, false])) await settle();
    const thread = await current();
    if (thread.root.messages.length === 0) return;
    if (pick([false, false, true]) && thread.root.calls.length > 0) {
      story.push('compact');
      state =
        (await finish(agent.compact(store ? threadId : viaJson(state as ThreadState), { bindings }).catch(tolerate)))
          ?.state ?? state;
    }
    const answers = [
      ...pendingIn(thread).flatMap((each) => answerTo(each)),
      ...unknownIn(thread).map(truthAbout),
    ].filter(() => pick([true, true, false]));
    const input = pick([{ answers }, { answers }, { answers }, { answers, prompt: 'Well?' }, 'Never mind.']);
    story.push(JSON.stringify(input));
    await disturb(agent[pick(['start', 'stream'] as const)](input, options()));
  }

  for (let rounds = 0; ; rounds++) {
    await settle();
    const thread = await current();
    if (thread.root.messages.length === 0) return;
    const isDue = store
      ? (await store.list({ due: true })).threads.length > 0
      : dueAtOf(thread, 'completed') <= Date.now();
    if (!isDue && thread.openCalls().length + unknownIn(thread).length === 0) break;
    const answers = isDue
      ? []
      : [...pendingIn(thread).flatMap((each) => answerTo(each, true)), ...unknownIn(thread).map(truthAbout)];
    story.push(`${isDue ? 'due' : 'last'} ${JSON.stringify(answers)}`);
    if (store && !isDue && answers.length === 0 && (await store.get(threadId))?.status !== 'failed')
      problems.push('it is stranded');
    if (rounds === 30) throw new Error(isDue ? 'It stays due.' : 'It never ends.');
    if (store && isDue) {
      const worker = agent.work({ bindings: () => bindings, onResult: check, onError: tolerate });
      for (let ms = 0; ms < 60; ms += 2) await pass(2);
      await finish(worker.stop());
    } else await check(await finish(agent.run({ answers }, options())));
  }

  const thread = await current();
  for (const [id, { parent }] of thread.bodies ?? []) {
    const { outcome } = recordAt(parent as never);
    for (const { step, outcome: own } of stepsOf(thread, id).filter(({ step }) => step.kind === 'work')) {
      const isUndone =
        tried.has(`undo ${step.name}`) ||
        stepsOf(thread, id).some((each) => each.step.kind === 'undo' && each.step.name === step.name && each.answers);
      if ((own === 'ok') !== effects.has(step.name)) problems.push(`${step.name} is wrongly said to be ${own}`);
      if (isUndone !== (outcome !== 'ok' && own === 'ok' && step.hasUndo === true))
        problems.push(`${step.name} is ${isUndone ? '' : 'not '}undone, and its call is ${outcome}`);
    }
  }
  expect([problems, credentials.size]).toEqual([[], 0]);
}

// A longer search: SEED=1000 SEEDS=5000 npx vitest run test/durable/random --testTimeout=600000
const [FROM, COUNT] = [Number(process.env.SEED ?? 1), Number(process.env.SEEDS ?? 300)];
// An undo that waited for a write which had met a conflict, and a prompt that cancelled a call which had just ended.
const ONCE_FAILED = [683, 976];

test('random bodies and random events repeat nothing, lose nothing and strand nothing', async () => {
  const failures: string[] = [];
  // XState warns of an actor that fails after its parent has stopped.
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  for (const seed of [...Array.from({ length: COUNT }, (_, index) => FROM + index), ...ONCE_FAILED]) {
    const story: unknown[] = [];
    await play(seed, story)
      .then(() => expect(warn.mock.calls.splice(0)).toEqual([]))
      .catch((error) =>
        failures.push(
          [`Seed ${seed}: ${JSON.stringify(error.actual?.[0] ?? '')} ${error.message}`, ...story].join('\n'),
        ),
      );
    vi.clearAllTimers();
  }
  expect(failures.slice(0, 3).join('\n\n')).toBe('');
});
