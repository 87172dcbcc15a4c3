import { capability, createAgent, memoryStore, subagent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import type { Item } from '../../visualizations/inspector/protocol.ts';
import { clientOf } from './client.ts';
import { paused, quietInspector, refundOf, shop } from './shop.ts';

const ALLOWED = { 'billing/refund': 'allow' } as const;

/** All that a Thread keeps, without what only a recording has. */
const kept = (items: Item[]) =>
  items
    .filter(({ kind }) => kind !== 'notice')
    .map((item): unknown => {
      if (item.kind === 'call') return { ...item, error: undefined, progress: undefined, uncut: undefined };
      return item.kind === 'error' ? item.kind : item.kind === 'request' ? [item.key, item.text] : item;
    });

/** An inspector that records the Runs and one that has only the store. `both` holds that they tell the same story. */
async function twoInspectors() {
  const [page, store] = [quietInspector(), memoryStore()];
  const [recorded, bare] = [await clientOf(page), await clientOf(quietInspector({ store }))];
  async function both() {
    const items = await recorded.items('t');
    expect(kept(items)).toEqual(kept(await bare.items('t')));
    const notes = items.flatMap((item) => (item.kind === 'note' ? item.text : []));
    // JSON leaves out what is `undefined`.
    return { calls: items.flatMap((item) => (item.kind === 'call' ? { edit: null, ...item } : [])), notes };
  }
  return { config: { plugins: [page], store }, recorded, bare, both };
}

test('a stored pause that is edited shows the edit and who made it, before and after it is resumed', async () => {
  const { config, recorded, both } = await twoInspectors();
  const { agent, refunded } = shop([refundOf(200)], config);
  const { pending } = await agent.run('Refund it.', { threadId: 't', owner: 'acme' });
  expect((await both()).calls).toMatchObject([{ word: 'waiting', edit: null }]);

  await recorded.send('t', { type: 'approve', id: pending[0]?.id, args: { amount: 50 } });
  const edited = { args: '{"amount":200}', edit: '{"amount":50}', answers: [{ type: 'approve', by: 'inspector' }] };
  expect((await both()).calls).toMatchObject([{ ...edited, word: 'answered' }]);

  await agent.run({ answers: [] }, { threadId: 't', owner: 'acme' });
  expect(refunded).toEqual([50]);
  expect(await both()).toMatchObject({
    calls: [{ ...edited, word: 'ok', output: '{"refunded":50}' }],
    notes: [expect.stringContaining('The approver edited')],
  });
});

test('an edit starts from what was written, takes no key that would be dropped, and shows what ran', async () => {
  const { config, recorded, both } = await twoInspectors();
  const ran: unknown[] = [];
  const input = z
    .object({ to: z.string(), euros: z.number(), how: z.object({ notify: z.boolean().default(true) }) })
    .transform(({ euros, ...rest }) => ({ ...rest, cents: euros * 100 }));
  const pay = tool({ name: 'pay', description: 'Pay', input, permission: 'ask', execute: (args) => ran.push(args) });
  const written = { to: 'A', euros: 5, how: {} };
  const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'pay', args: written }] } : 'Paid.'));
  const agent = createAgent({ ...config, model, capabilities: [capability({ id: 'bank', tools: [pay] })] });
  const [{ id }] = (await agent.run('Pay.', { threadId: 't' })).pending;
  expect((await recorded.view('t')).needs).toMatchObject([{ args: { cents: 500 }, written }]);

  const misspelt = { type: 'approve', id, args: { ...written, how: { notfy: false } } };
  expect(JSON.stringify(await recorded.send('t', misspelt).catch(String))).toContain("would drop 'how.notfy'");
  const edit = { ...written, to: 'B' };
  await recorded.send('t', { type: 'approve', id, args: edit });
  expect((await both()).calls[0]?.validated).toBeUndefined();
  const [again] = (await agent.run({ answers: [] }, { threadId: 't' })).pending;
  expect((await recorded.view('t')).needs).toMatchObject([{ args: { to: 'B', cents: 500 }, written: edit }]);

  await recorded.send('t', { type: 'approve', id: again?.id });
  await agent.run({ answers: [] }, { threadId: 't' });
  expect(ran).toEqual([{ to: 'B', how: { notify: true }, cents: 500 }]);
  expect((await both()).calls).toMatchObject([{ edit: JSON.stringify(edit), validated: JSON.stringify(ran[0]) }]);
});

test('an invalid edit is forgotten, and the call waits again under a new id', async () => {
  const { config, recorded, bare, both } = await twoInspectors();
  const { agent, refunded } = shop([refundOf(500)], config);
  const [{ id }] = (await agent.run('Refund it.', { threadId: 't' })).pending;
  await bare.send('t', { type: 'approve', id, args: { amount: 49.5 } });
  expect((await both()).calls).toMatchObject([{ edit: '{"amount":49.5}' }]);

  const run = agent.start({ answers: [] }, { threadId: 't' });
  const [again] = await paused(run);
  expect(again?.id).not.toBe(id);
  expect((await recorded.view('t')).needs).toMatchObject([{ callId: id, args: { amount: 500 } }]);
  expect((await both()).calls).toMatchObject([{ key: id, word: 'waiting', edit: null, answers: [] }]);

  await recorded.send('t', { type: 'approve', id: again?.id });
  await run.result;
  expect(refunded).toEqual([500]);
  expect((await both()).calls).toMatchObject([{ key: id, word: 'ok', args: '{"amount":500}', edit: null }]);
});

test.each(['the store', 'a Run'])('a call that is settled in %s says so, with a note', async (where) => {
  const { config, recorded, both } = await twoInspectors();
  const { agent } = shop([refundOf(13)], { ...config, permissions: ALLOWED });
  const [{ id }] = (await agent.run('Refund it.', { threadId: 't' })).unknown;
  expect((await both()).calls).toMatchObject([{ word: 'unknown', error: expect.stringContaining('socket hang up') }]);
  const answer = { type: 'resolve', id, value: 13, by: 'inspector' } as const;
  await (where === 'a Run' ? agent.run({ answers: [answer] }, { threadId: 't' }) : recorded.send('t', answer));
  expect(await both()).toMatchObject({
    calls: [{ word: 'settled', answers: [{ type: 'resolve', by: 'inspector' }] }],
    notes: [expect.stringContaining('is now known')],
  });
});

test('a call that a repeat under the same key settles says so, although no event does', async () => {
  const { config, both } = await twoInspectors();
  let isUp = false;
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({}),
    idempotency: 'key',
    execute: () => (isUp ? 'paid' : Promise.reject(new Error('socket hang up'))),
  });
  const model = functionModel(({ step }) => {
    isUp = step > 0;
    return step < 2 ? { calls: [{ tool: 'pay', args: {} }] } : 'Paid.';
  });
  const capabilities = [capability({ id: 'bank', tools: [pay] })];
  const run = shop([], { ...config, model, capabilities, recovery: { baseDelayMs: 1 } }).agent.start('Pay.', {
    threadId: 't',
  });
  for await (const event of run) {
    if (event.type === 'paused') for (const { id } of event.pending) run.send({ type: 'approve', id });
  }
  expect((await both()).calls).toMatchObject([{ word: 'settled' }, { word: 'ok' }]);
});

test('a call inside a sub-agent is answered, and a Run that fails there can still be cancelled', async () => {
  const { config, recorded, both } = await twoInspectors();
  const model = functionModel(({ results }) => {
    if (results.length === 0) return { calls: [refundOf(200)] };
    throw Object.assign(new Error('Overloaded'), { isRetryable: true });
  });
  const junior = shop([], { model, recovery: { baseDelayMs: 1 } }).agent;
  const capabilities = [
    capability({ id: 'staff', tools: [subagent({ name: 'clerk', description: 'Refunds.', agent: junior })] }),
  ];
  const { agent } = shop([{ tool: 'clerk', args: { prompt: 'Go.' } }], { ...config, capabilities });
  const [{ id }] = (await agent.run('Ask.', { threadId: 't' })).pending;
  expect((await both()).calls).toMatchObject([{ word: 'waiting' }, { word: 'waiting', depth: 1 }]);

  await agent.run({ answers: [{ type: 'approve', id, args: { amount: 50 } }] }, { threadId: 't' });
  expect(await recorded.view('t')).toMatchObject({ line: { word: 'failed' }, cancels: [['clerk', 1]] });
  expect(await recorded.calls('t')).toMatchObject([{ word: 'interrupted' }, { word: 'ok', edit: '{"amount":50}' }]);

  await recorded.send('t', { type: 'cancel' });
  const { cancels, moment } = await recorded.view('t');
  expect([cancels, moment.chart.marks.state]).toEqual([undefined, 'run.cancelled']);
  expect((await recorded.calls('t'))[0]?.word).toBe('unknown');
});
