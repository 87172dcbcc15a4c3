import { type Model, memoryStore } from 'runchart';
import { functionModel } from 'runchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { refundAgent } from '../../examples/refunds/agent.ts';
import { ownerOf, refundBindings } from '../../examples/refunds/bindings.ts';
import { fakeServices } from '../../examples/refunds/fake-services.ts';
import { managerInbox } from '../../examples/refunds/inbox.ts';
import { COOL_OFF_MS } from '../../examples/refunds/order.ts';
import { scriptedModel } from '../../examples/refunds/scripted-model.ts';
import type { Customer } from '../../examples/refunds/services.ts';

const CUSTOMER = { tenant: 'outdoors', customer: 'customer-1' };
const MANAGER = { tenant: 'outdoors', id: 'manager-1' };

function product(model: Model = scriptedModel()) {
  const services = fakeServices();
  const store = memoryStore();
  const agent = refundAgent({ model, store, services });
  const ask = (prompt: string, customer: Customer = CUSTOMER, threadId?: string) =>
    agent.run(prompt, { threadId, owner: ownerOf(customer), bindings: refundBindings(services, customer) });
  return { agent, services, ask, inbox: managerInbox({ agent, store, services }) };
}

const refunding = (...refunds: { orderId: string; amount: number }[]) =>
  functionModel(({ step }) => (step === 0 ? { calls: refunds.map((args) => ({ tool: 'refund', args })) } : 'Done.'));

describe('the refund example', () => {
  test('pays a small refund at once, with a token that is revoked afterwards and saved nowhere', async () => {
    const { ask, services } = product();
    const result = await ask('Please refund A-1002.');
    expect(result.output).toBe('I have refunded 40 for order A-1002. Your reference is R-1.');
    expect(services.ledger).toMatchObject([{ tenant: 'outdoors', orderId: 'A-1002', amount: 40 }]);
    expect(services.tokens.size).toBe(0);
    expect(JSON.stringify([result.state, services.trail])).not.toContain('payments-');
  });

  test('holds a large refund for a manager, and records who approved it', async () => {
    const { ask, inbox, services } = product();
    const { status, threadId, pending } = await ask('Please refund A-1001.');
    expect([status, services.ledger]).toEqual(['suspended', []]);
    expect(await inbox.list(MANAGER)).toMatchObject([
      { ...CUSTOMER, threadId, args: { amount: 250 }, reason: 'A refund over 100 needs a manager.' },
    ]);

    const run = await inbox.answer(MANAGER, threadId, { type: 'approve', id: pending[0].id });
    expect((await run.result).output).toContain('refunded 250');
    expect(await inbox.list(MANAGER)).toEqual([]);
    expect(services.trail.map(({ tool, status, by }) => [tool, status, by])).toEqual([
      ['look_up_order', 'ok', undefined],
      ['refund', 'waiting', undefined],
      ['refund', 'ok', 'manager-1'],
    ]);
  });

  test('pays once when two managers approve at the same moment', async () => {
    const { ask, inbox, services } = product(refunding({ orderId: 'A-1001', amount: 101 }));
    const { threadId, pending } = await ask('Refund.');
    const approve = async () => (await inbox.answer(MANAGER, threadId, { type: 'approve', id: pending[0].id })).result;
    const settled = await Promise.allSettled([approve(), approve()]);
    expect(settled.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(services.ledger).toHaveLength(1);
  });

  test('pays the amount that the manager puts in place of the one asked for', async () => {
    const { ask, inbox, services } = product();
    const { threadId, pending } = await ask('Please refund A-1001.');
    const args = { orderId: 'A-1001', amount: 150 };
    const run = await inbox.answer(MANAGER, threadId, { type: 'approve', id: pending[0].id, args });
    expect((await run.result).output).toContain('refunded 150');
    expect(services.ledger).toMatchObject([args]);
  });

  test('pays nothing when the manager denies', async () => {
    const { ask, inbox, services } = product();
    const { threadId, pending } = await ask('Please refund A-1001.');
    const run = await inbox.answer(MANAGER, threadId, { type: 'deny', id: pending[0].id });
    expect((await run.result).output).toContain('could not');
    expect(services.ledger).toEqual([]);
    expect(services.trail.at(-1)).toMatchObject({ status: 'denied', by: 'manager-1' });
  });

  test('asks a manager when a refund is split to stay under the threshold', async () => {
    const { ask, services } = product(refunding({ orderId: 'A-1001', amount: 100 }, { orderId: 'A-1001', amount: 99 }));
    expect((await ask('Refund.')).pending).toMatchObject([{ args: { amount: 99 } }]);
    expect(services.ledger).toMatchObject([{ amount: 100 }]);
  });

  test('keeps tenants and customers apart', async () => {
    const { ask, inbox } = product();
    const books = { tenant: 'books', customer: 'customer-1' };
    const { threadId, pending, calls } = await ask('Please refund A-1001.', books);
    expect(calls[0].value).toMatchObject({ item: 'atlas' });
    expect(await inbox.list(MANAGER)).toEqual([]);
    const forbidden = { code: 'forbidden' };
    await expect(inbox.answer(MANAGER, threadId, { type: 'approve', id: pending[0].id })).rejects.toMatchObject(
      forbidden,
    );
    await expect(ask('Hello.', CUSTOMER, threadId)).rejects.toMatchObject(forbidden);

    const other = product(refunding({ orderId: 'A-1003', amount: 10 }));
    expect((await other.ask('Refund.')).calls).toMatchObject([{ outcome: 'failed' }]);
    expect(other.services.ledger).toEqual([]);
  });

  test("pays once when the payment provider's answer is lost", async () => {
    const { ask, services } = product();
    const { shopOf } = services;
    let tries = 0;
    services.shopOf = (tenant) => ({
      ...shopOf(tenant),
      async refund(payment) {
        const receipt = await shopOf(tenant).refund(payment);
        if (++tries === 1) throw new Error('socket hang up');
        return receipt;
      },
    });
    expect((await ask('Please refund A-1002.')).output).toContain('R-1');
    expect([tries, services.ledger.length]).toEqual([2, 1]);
  });
});

describe('an order in the refund example', () => {
  async function answered(type: 'approve' | 'deny') {
    const shop = product(
      functionModel(({ step }) =>
        step === 0 ? { calls: [{ tool: 'place_order', args: { item: 'tent' } }] } : 'Done.',
      ),
    );
    const { threadId } = await shop.ask('A tent, please.');
    const [{ id }] = await shop.inbox.list(MANAGER);
    const result = await (await shop.inbox.answer(MANAGER, threadId, { type, id })).result;
    const bookings = () => shop.services.bookings.map(({ id, isCancelled }) => (isCancelled ? `no ${id}` : id));
    return { ...shop, result, bookings };
  }

  test('is shipped by a worker once it is released and its timer is due', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { agent, services, inbox, result, bookings } = await answered('approve');
    expect([result.pending[0]?.kind, await inbox.list(MANAGER)]).toEqual(['timer', []]);
    expect(bookings()).toEqual(['reservation-1', 'charge-2']);
    vi.setSystemTime(Date.now() + COOL_OFF_MS + 1000);
    onTestFinished(() => void vi.useRealTimers());
    await new Promise((onResult) => {
      const worker = agent.work({ bindings: () => refundBindings(services, CUSTOMER), onResult });
      onTestFinished(() => worker.stop());
    });
    expect(bookings()).toEqual(['reservation-1', 'charge-2', 'parcel-3']);
  });

  test('is taken back when the manager denies it', async () => {
    expect((await answered('deny')).bookings()).toEqual(['no reservation-1', 'no charge-2']);
  });
});
