import { createStore, memoryStore, type Store, subagent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, shown, spy, told } from '../support/agents.ts';
import { advance, gate, idle, useTestClock } from '../support/clock.ts';
import { approve, deny, idOf, refusal, reject, resolve, resume, viaJson, watch } from '../support/runs.ts';
import { failingConnection } from '../support/stores.ts';
import { lost } from './fixtures/parts.ts';

useTestClock();

const RECEIPT = 'receipt 7';
const thread = { threadId: 't' };

/** A payment that ignores its signal, times out at 100 ms, and lands when the test says so. */
function slowPayment() {
  const landing = gate<() => unknown>();
  const pay = spy('pay', { timeoutMs: 100, execute: () => landing.opened.then((ending) => ending()) });
  async function land(ending: () => unknown = () => RECEIPT): Promise<void> {
    landing.open(ending);
    await advance(1000);
  }
  return { pay, land };
}

async function timedOut<Value>(work: Promise<Value>): Promise<Value> {
  await advance(100);
  return work;
}

describe('a payment that lands after its call ended unknown', () => {
  test('cannot be rejected meanwhile, and then settles the call in the store', async () => {
    const { pay, land } = slowPayment();
    const store = memoryStore();
    const agent = agentWith([pay], [calls('pay')], { store });
    const answers = [reject((await timedOut(agent.run('Pay.', thread))).unknown[0], 'The bank has none.')];

    expect((await refusal(agent.answer('t', answers))).code).toBe('invalid_answer');
    expect((await refusal(agent.run({ answers }, thread))).code).toBe('invalid_answer');
    await land();

    expect(await store.get('t')).toMatchObject({ unknown: [], unknownCount: 0 });
    expect((await refusal(agent.answer('t', answers))).code).toBe('unknown_call');
    await agent.run('Did it work?', thread);
    expect([shown(agent).includes(RECEIPT), pay.runs.length]).toEqual([true, 1]);
  });

  test('cannot be rejected meanwhile without a store either', async () => {
    const agent = agentWith([slowPayment().pay], [calls('pay')]);
    const result = await timedOut(agent.run('Pay.'));
    expect((await refusal(resume(agent, result, [reject(result.unknown[0], 'None.')]))).code).toBe('invalid_answer');
  });

  test.each([
    ['with no store', () => undefined],
    ['with a store', memoryStore],
  ])('settles the call in a Run that is still live, %s', async (_, newStore) => {
    const { pay, land } = slowPayment();
    const looking = gate();
    const look = spy('look', { idempotency: 'read-only', execute: () => looking.opened });
    const agent = agentWith([pay, look], [calls('pay'), calls('look')], { store: newStore() });
    const run = await watch(agent.start('Pay.'));
    await advance(100);
    const early = await run.send(reject(run.of('call-end')[0]?.call, 'None.')).catch((error) => error.code);
    await land();
    looking.open('seen');

    expect([early, (await run.result).unknown]).toEqual(['invalid_answer', []]);
    expect(shown(agent)).toContain(RECEIPT);
  });

  test('settles the call in a later Run that holds the stored Thread', async () => {
    const { pay, land } = slowPayment();
    const looking = gate();
    const look = spy('look', { idempotency: 'read-only', execute: () => looking.opened });
    const store = memoryStore();
    const agent = agentWith([pay, look], [calls('pay'), 'Hm.', calls('look')], { store });
    await timedOut(agent.run('Pay.', thread));
    const later = await watch(agent.stream('Look.', thread));
    await land();
    looking.open('seen');

    expect((await later.result).status).toBe('completed');
    await advance(1000);
    expect((await store.get('t'))?.unknown).toEqual([]);
  });

  test('settles a call that a cancel left unknown, and the Thread stays cancelled', async () => {
    const { pay, land } = slowPayment();
    const store = memoryStore();
    const run = await watch(agentWith([pay], [calls('pay')], { store }).stream('Pay.', thread));
    run.send({ type: 'cancel' });
    expect((await run.result).unknown).toHaveLength(1);
    await land();
    expect(await store.get('t')).toMatchObject({ status: 'cancelled', unknown: [] });
  });

  test('settles a call inside a sub-agent', async () => {
    const { pay, land } = slowPayment();
    const store = memoryStore();
    const clerk = subagent({ name: 'clerk', description: 'Pays.', agent: agentWith([pay], [calls('pay')]) });
    const agent = agentWith([clerk], [calls(['clerk', { prompt: 'Pay.' }])], { store });
    expect((await timedOut(agent.run('Pay.', thread))).unknown).toHaveLength(1);
    await land();
    expect((await store.get('t'))?.unknown).toEqual([]);
  });

  describe('in the store', () => {
    async function unknownPayment() {
      const { pay, land } = slowPayment();
      const store = memoryStore();
      const agent = agentWith([pay], [calls('pay')], { store });
      return { land, store, agent, call: (await timedOut(agent.run('Pay.', thread))).unknown[0] };
    }

    test('leaves the call unknown if it ends in a lost connection, and can then be rejected', async () => {
      const { land, store, agent, call } = await unknownPayment();
      await land(lost);
      expect((await store.get('t'))?.unknown).toEqual([call]);
      await agent.answer('t', [reject(call, 'The bank has none.')]);
      expect((await store.get('t'))?.unknown).toEqual([]);
    });

    test('is not told twice if the host resolved it first', async () => {
      const { land, agent, call } = await unknownPayment();
      await agent.answer('t', [resolve(call, RECEIPT)]);
      await land();
      await agent.run('Did it work?', thread);
      expect(shown(agent).split(RECEIPT)).toHaveLength(2);
    });

    test('does not bring back a Thread that was deleted', async () => {
      const { land, store } = await unknownPayment();
      await store.delete('t');
      await land();
      expect(await store.get('t')).toBeUndefined();
    });
  });
});

describe('a result that the store could not save', () => {
  async function outage() {
    const store = memoryStore();
    let isDown = false;
    const execute = () => {
      isDown = true;
      return RECEIPT;
    };
    const pay = spy('pay', { execute });
    const agent = agentWith([pay], [calls('pay')], { store: failingConnection(store, () => isDown) });
    const running = agent.run('Pay.', thread);
    await advance(65_000);
    const failed = await running;
    expect(failed.error?.code).toBe('store_failed');
    isDown = false;
    return { store, pay, agent, state: viaJson(failed.state) };
  }

  test.each([{ answers: [] }, 'Did it work?'])(
    'is saved when the host resumes with its state and %j',
    async (input) => {
      const { store, pay, agent, state } = await outage();
      const result = await agent.run(input, { state });
      expect([result.status, result.unknown, told(agent), pay.runs.length]).toEqual(['completed', [], [RECEIPT], 1]);
      const stored = await store.get('t');
      expect([stored?.unknown, JSON.stringify(stored?.state.messages).includes(RECEIPT)]).toEqual([[], true]);
    },
  );

  test('is unknown to a Run that has only the store', async () => {
    const { pay, agent } = await outage();
    expect([(await agent.run({ answers: [] }, thread)).unknown.length, pay.runs.length]).toEqual([1, 1]);
  });

  test('does not let its state take back what the Thread has done since', async () => {
    const { store, agent, state } = await outage();
    await agent.run('Something else.', thread);
    await agent.run({ answers: [] }, { state }).catch((error) => expect(error.code).toBe('conflict'));
    expect(JSON.stringify((await store.get('t'))?.state.messages)).toContain('Something else.');
  });
});

describe('an answer whose write is sent again, because the reply to it was lost', () => {
  /** A connection whose first write is committed or not, and is sent again after `meanwhile`. */
  function resending({ backend }: Store, commits: boolean, meanwhile: () => Promise<unknown>): Store {
    let writes = 0;
    return createStore({
      ...backend,
      async write(change) {
        if (writes++ > 0) return backend.write(change);
        if (commits) await backend.write(change);
        await meanwhile();
        return backend.write(change);
      },
    });
  }

  async function pause() {
    const store = memoryStore();
    const pay = spy('pay', { permission: 'ask' });
    const agent = agentWith([pay], [calls('pay')], { store });
    return { store, pay, agent, call: (await agent.run('Pay.', thread)).pending[0] };
  }

  test('succeeds if it was committed and a worker has acted on it', async () => {
    const { store, pay, agent, call } = await pause();
    const host = agent.with({ store: resending(store, true, () => agent.run({ answers: [] }, thread)) });
    expect(await host.answer('t', [approve(call, { by: 'manager' })])).toEqual({ pending: [] });
    await idle();
    expect([pay.contexts.map(({ callId }) => callId), (await store.get('t'))?.status]).toEqual([
      [idOf(call)],
      'completed',
    ]);
  });

  test('is refused if it was not committed and someone else has answered', async () => {
    const { store, pay, agent, call } = await pause();
    const host = agent.with({ store: resending(store, false, () => agent.run({ answers: [deny(call)] }, thread)) });
    expect((await refusal(host.answer('t', [approve(call)]))).code).toMatch(/^(conflict|unknown_call)$/);
    expect(pay.runs).toEqual([]);
  });
});
