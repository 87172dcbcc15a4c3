import type { AuditEntry, Order, Payment, Receipt, Services, Shop, Supplier } from './services.ts';

const ORDERS: Record<string, readonly Omit<Order, 'refunded'>[]> = {
  outdoors: [
    { id: 'A-1001', customer: 'customer-1', item: 'tent', total: 250 },
    { id: 'A-1002', customer: 'customer-1', item: 'lantern', total: 40 },
    { id: 'A-1003', customer: 'customer-2', item: 'stove', total: 90 },
  ],
  books: [{ id: 'A-1001', customer: 'customer-1', item: 'atlas', total: 120 }],
};

export interface FakeServices extends Services {
  /** Every refund that was paid. */
  readonly ledger: (Omit<Payment, 'token'> & { readonly tenant: string; readonly refundId: string })[];
  /** Every part of a new order that was booked. */
  readonly bookings: { readonly id: string; readonly reference: string; isCancelled: boolean }[];
  readonly trail: AuditEntry[];
  /** The tokens that have not been revoked, with the tenant of each. */
  readonly tokens: Map<string, string>;
}

/** Two tenants, in memory. */
export function fakeServices(): FakeServices {
  const ledger: FakeServices['ledger'] = [];
  const bookings: FakeServices['bookings'] = [];
  const trail: AuditEntry[] = [];
  const tokens = new Map<string, string>();

  function orderOf(tenant: string, id: string): Order | undefined {
    const order = ORDERS[tenant]?.find((each) => each.id === id);
    const paid = ledger.filter((entry) => entry.tenant === tenant && entry.orderId === id);
    return (
      order && { ...order, refunded: paid.reduce((cents, { amount }) => cents + Math.round(amount * 100), 0) / 100 }
    );
  }

  function pay(tenant: string, { token, ...payment }: Payment): Receipt {
    if (tokens.get(token) !== tenant) return { declined: 'the token is not valid' };
    const earlier = ledger.find(({ idempotencyKey }) => idempotencyKey === payment.idempotencyKey);
    if (earlier) return { refundId: earlier.refundId };
    const order = orderOf(tenant, payment.orderId);
    if (!order || Math.round((order.total - order.refunded - payment.amount) * 100) < 0) {
      return { declined: 'that is more than is left to refund' };
    }
    const refundId = `R-${ledger.length + 1}`;
    ledger.push({ ...payment, tenant, refundId });
    return { refundId };
  }

  const find = (reference: string) => bookings.find((booking) => booking.reference === reference)?.id;

  const supplier = (name: string, hasKeys = false): Supplier => ({
    async book(_, reference) {
      const earlier = hasKeys && find(reference);
      if (earlier) return earlier;
      const id = `${name}-${bookings.length + 1}`;
      bookings.push({ id, reference, isCancelled: false });
      return id;
    },
    async cancel(id) {
      for (const booking of bookings) booking.isCancelled ||= booking.id === id;
    },
  });

  const shopOf = (tenant: string): Shop => ({
    order: async (id) => orderOf(tenant, id),
    refund: async (payment) => pay(tenant, payment),
    warehouse: { ...supplier('reservation'), find: async (reference) => find(reference) },
    cards: supplier('charge', true),
    carrier: supplier('parcel'),
  });

  return {
    ledger,
    bookings,
    trail,
    tokens,
    shopOf,
    async issueToken(tenant, audience) {
      const token = `${audience}-${crypto.randomUUID()}`;
      tokens.set(token, tenant);
      return { token, revoke: () => tokens.delete(token) };
    },
    audit: (entry) => trail.push(entry),
  };
}
