import { memoryStore, type ThreadWrite } from 'runchart';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, spy } from '../support/agents.ts';
import { advance, gate, idle, never, useTestClock } from '../support/clock.ts';
import { approve, idOf, outcomes, pendingIn, watch } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';

useTestClock();

/** A store that holds back the first write which `isSlow` picks, until `commit` is called. */
function slowStore(isSlow: (write: ThreadWrite) => boolean) {
  let release: (() => void) | undefined;
  const store = connectionTo(memoryStore(), (write) => {
    if (release || !isSlow(write)) return undefined;
    return new Promise<void>((resolve) => {
      release = resolve;
    });
  });
  const commit = async (): Promise<void> => {
    (release ?? expect.unreachable('no write is held back'))();
    await idle();
  };
  return { store, commit };
}

const saves = (field: string) => (write: ThreadWrite) => write.parts.some(([, json]) => json.includes(`"${field}"`));

describe('while a write is on its way', () => {
  test('an answer that overtakes the pause keeps the lease renewed', async () => {
    const { store, commit } = slowStore(saves('outcome'));
    const check = gate<'ask'>();
    const pay = spy('pay', { permission: () => check.opened, execute: never });
    const agent = agentWith([spy('look'), pay], [calls('look', 'pay')], { store });
    const run = await watch(agent.start('Go.', { threadId: 't' }));
    check.open('ask');
    await idle();
    run.send(approve(run.of('call-waiting')[0]?.pending));
    await idle();
    await commit();
    expect(pay.runs).toHaveLength(1);

    await advance(2 * store.leaseMs);
    const stored = await store.get('t');
    run.send({ type: 'cancel' });
    expect(stored?.status).toBe('running');
  });

  test('a call that is cancelled before its start is written leaves the paused Run without a lease', async () => {
    const { store, commit } = slowStore(saves('outcome'));
    const check = gate<'allow'>();
    const send = spy('send', { permission: () => check.opened });
    const tools = [spy('look'), send, spy('pay', { permission: 'ask' })];
    const agent = agentWith(tools, [calls('look', 'send', 'pay')], { store });
    const run = await watch(agent.start('Go.', { threadId: 't' }));
    check.open('allow');
    await idle();
    run.send({ type: 'cancelCall', id: idOf(run.of('call-start')[1]) });
    await commit();

    const stored = await store.get('t');
    run.send({ type: 'cancel' });
    expect(send.runs).toEqual([]);
    expect(stored).toMatchObject({ status: 'suspended', pending: [{ tool: 'pay' }] });
  });

  test('a prompt does not close a call whose approval has been accepted', async () => {
    const { store, commit } = slowStore(saves('answer'));
    const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')], { store });
    const run = await watch(agent.start('Go.'));
    const accepted = run.send(approve(pendingIn(run)[0]));
    await idle();
    run.send({ type: 'steer', prompt: 'And send me the receipt.' });
    await commit();

    await accepted;
    expect(outcomes(await run.result)).toEqual(['ok']);
  });
});
