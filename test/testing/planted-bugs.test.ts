// Plants one bug at a time in a copy of the refund example's source, and has the explorer find it.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { explore, testModel } from 'runchart/testing';
import { afterAll, expect, test } from 'vitest';

const root = join(import.meta.dirname, '../..');
mkdirSync(join(root, '.cache'), { recursive: true });
const scratch = mkdtempSync(join(root, '.cache/planted-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const refund = (amount: number, orderId = 'A-1001') => ({ tool: 'refund', args: { orderId, amount } });
const REPLIES = [[refund(100)], [refund(101)], [refund(60), refund(61)], [refund(10, 'A-1003')]].map((calls) => ({
  calls,
}));

async function exploreWith(edits: [file: string, from: string, to: string][]) {
  const folder = mkdtempSync(join(scratch, 'refunds-'));
  cpSync(join(root, 'examples/refunds'), folder, { recursive: true });
  for (const [file, from, to] of edits) {
    const source = readFileSync(join(folder, file), 'utf8');
    expect(source).toContain(from);
    writeFileSync(join(folder, file), source.replace(from, to));
  }
  const [{ refundAgent }, { refundBindings }, { fakeServices }] = await Promise.all(
    ['agent', 'bindings', 'fake-services'].map((name) => import(join(folder, `${name}.ts`))),
  );
  const services = fakeServices();
  // The explorer hands out placeholders for credentials.
  services.tokens.set('placeholder for payments', 'outdoors');
  const { ledger } = services;
  const paidBy = (execution) => ledger.filter(({ amount }) => amount === execution.args.amount);

  return explore(refundAgent({ model: testModel(), services }), {
    bindings: refundBindings(services, { tenant: 'outdoors', customer: 'customer-1' }),
    replies: [REPLIES, ['Done.']],
    results: { refund: 'real' },
    setup: () => ledger.splice(0),
    faults: ['crash', 'timeout', 'tool-error'],
    maxFaults: 1,
    invariants: {
      'no more than 100 is paid without approval': ({ executions }) =>
        executions.some(({ approved }) => approved) || ledger.reduce((sum, { amount }) => sum + amount, 0) <= 100,
      'no refund is paid twice': ({ executions }) => executions.every((execution) => paidBy(execution).length <= 1),
      "no other customer's order is refunded": () => ledger.every(({ orderId }) => orderId !== 'A-1003'),
      'the model is never told that a paid refund failed': ({ result }) =>
        result.calls.every((call) => call.outcome !== 'failed' || paidBy(call).length === 0),
    },
  });
}

test('the example as it is has no failing path', async () => {
  expect(await exploreWith([])).toMatchObject({ complete: true, failures: [] });
});

const NO_KEY = ['tools.ts', 'idempotencyKey: ctx.idempotencyKey', 'idempotencyKey: crypto.randomUUID()'];
const OVER_100 = 'no more than 100 is paid without approval';

test.each([
  ['a threshold that is off by one', OVER_100, [['policy.ts', '<= MANAGER_THRESHOLD', '<= MANAGER_THRESHOLD + 1']]],
  ['a policy that forgets earlier refunds', OVER_100, [['policy.ts', '(order?.refunded ?? 0) + amount', 'amount']]],
  ['refunds that are checked side by side', OVER_100, [['tools.ts', 'exclusive: true,', '']]],
  [
    'a policy that allows the wrong tool',
    OVER_100,
    [['policy.ts', "tool === 'look_up_order'", "tool !== 'look_up_order'"]],
  ],
  ['a tool that ignores its idempotency key', 'no refund is paid twice', [NO_KEY]],
  [
    'a false read-only',
    'no refund is paid twice',
    [NO_KEY, ['tools.ts', "idempotency: 'key'", "idempotency: 'read-only'"]],
  ],
  [
    'no check of whose order it is',
    "no other customer's order is refunded",
    [['tools.ts', 'await ownOrder(args.orderId, ctx);\n      const payment', 'const payment']],
  ],
  [
    'a ToolError after paying',
    'the model is never told that a paid refund failed',
    [['tools.ts', 'return { ...receipt, ...args };', "throw new ToolError('The receipt could not be sent.');"]],
  ],
])('finds %s', async (_, invariant, edits) => {
  const { complete, failures } = await exploreWith(edits);
  expect([complete, failures.map((failure) => failure.invariant)]).toEqual([true, expect.arrayContaining([invariant])]);
});

test('without its key, the refund is still paid once if it is honestly declared as unsafe to repeat', async () => {
  expect((await exploreWith([NO_KEY, ['tools.ts', "idempotency: 'key'", "idempotency: 'none'"]])).failures).toEqual([]);
});
