import assert from 'node:assert/strict';
import { createAgent } from '../agent/agent.ts';
import { capability } from '../define/capability.ts';
import { tool } from '../define/tool.ts';
import type { Store } from '../store/store.ts';
import { foldJournal } from '../thread/fold.ts';
import { functionModel } from './function-model.ts';

const THREAD = { threadId: 't', owner: 'acme' };

/** An agent that pays twice, one step after the other, and asks before the first payment. */
async function pausedPayer(store: Store, onPay: () => unknown = () => {}) {
  const paid: unknown[] = [];
  const pay = tool({
    name: 'pay',
    description: 'Pays an invoice.',
    input: { type: 'object' },
    permission: ({ invoice }) => (invoice === 0 ? 'ask' : 'allow'),
    async execute({ invoice }) {
      paid.push(invoice);
      await onPay();
      return 'paid';
    },
  });
  const agent = createAgent({
    store,
    model: functionModel(({ results: { length } }) =>
      length < 2 ? { calls: [{ tool: 'pay', args: { invoice: length } }] } : 'Done.',
    ),
    capabilities: [capability({ id: 'billing', tools: [pay] })],
  });
  const { pending, error } = await agent.run('Pay both invoices.', THREAD);
  assert.ifError(error);
  const answers = pending.map(({ id }) => ({ type: 'approve', id }) as const);
  return { agent, paid, pending, answers };
}

/** What the contract is for, checked through real Runs. */
export const RUN_CHECKS: Record<string, (store: Store) => Promise<void>> = {
  async 'carries a Run across a pause'(store) {
    const { agent, paid, pending, answers } = await pausedPayer(store);
    const { threads } = await store.list({ owner: 'acme', status: 'suspended' });
    assert.deepEqual(
      threads.map((thread) => thread.pending),
      [pending],
    );
    await agent.answer('t', answers);
    assert.deepEqual(paid, []);
    const result = await agent.run({ answers: [] }, THREAD);
    assert.deepEqual([result.output, paid], ['Done.', [0, 1]]);
    assert.deepEqual((await store.get('t'))?.state, JSON.parse(JSON.stringify(result.state)));
  },

  async 'keeps a journal that only grows, and that folds to the Thread'(store) {
    const { agent, answers } = await pausedPayer(store);
    const entriesAfter = async (after?: number) => {
      const entries = [];
      for await (const entry of store.journal('t', { after })) entries.push(entry);
      return entries;
    };
    const before = await entriesAfter();
    await agent.run({ answers }, THREAD);
    const whole = await entriesAfter();
    assert.deepEqual(whole, [...before, ...(await entriesAfter(before.length))]);
    assert.deepEqual(foldJournal(whole), (await store.get('t'))?.state);
    await store.delete('t');
    assert.deepEqual(await entriesAfter(), []);
  },

  async 'runs an approval once when eight Runs resume it together'(store) {
    const { agent, paid, answers } = await pausedPayer(store);
    const results = await Promise.allSettled(Array.from({ length: 8 }, () => agent.run({ answers }, THREAD)));
    assert.equal(results.filter(({ status }) => status === 'fulfilled').length, 1);
    assert.deepEqual(paid, [0, 1]);
  },

  async 'stops a Run whose Thread is deleted'(store) {
    const { agent, paid, answers } = await pausedPayer(store, () => store.delete('t'));
    const { error } = await agent.run({ answers }, THREAD);
    assert.deepEqual([error?.code, paid, await store.get('t')], ['lease_lost', [0], undefined]);
  },
};
