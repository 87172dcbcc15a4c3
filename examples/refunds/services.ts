/** Who a Run works for. The host authenticates it; the model never sees or supplies it. */
export interface Customer {
  readonly tenant: string;
  readonly customer: string;
}

declare module 'runchart' {
  interface Register {
    identity: Customer;
  }
}

export interface Order {
  readonly id: string;
  readonly customer: string;
  readonly item: string;
  readonly total: number;
  readonly refunded: number;
}

export interface Payment {
  readonly orderId: string;
  readonly amount: number;
  /** The payment provider pays once for each key, and answers a repeat as it did the first time. */
  readonly idempotencyKey: string;
  readonly token: string;
}

export type Receipt = { readonly refundId: string } | { readonly declined: string };

/** A service that does one part of a new order, and can take it back. */
export interface Supplier {
  /** Gives the id of the booking. */
  book(purchase: Pick<Order, 'customer' | 'item'>, reference: string): Promise<string>;
  cancel(id: string): Promise<void>;
}

/** One tenant's orders and payments. It has no way to name another tenant's. */
export interface Shop {
  order(id: string): Promise<Order | undefined>;
  refund(payment: Payment): Promise<Receipt>;
  readonly warehouse: Supplier & { find(reference: string): Promise<string | undefined> };
  /** It books once for each reference. */
  readonly cards: Supplier;
  readonly carrier: Supplier;
}

export interface AuditEntry extends Customer {
  readonly threadId: string;
  readonly callId: string;
  readonly tool: string;
  readonly args: unknown;
  /** `waiting`, or how the call ended. */
  readonly status: string;
  /** Who approved or denied it. */
  readonly by: string | undefined;
}

/** All that the agent needs from your systems. Implement this, and the rest of the example stays as it is. */
export interface Services {
  shopOf(tenant: string): Shop;
  /** Issues a token for one tenant and one audience. */
  issueToken(tenant: string, audience: string): Promise<{ readonly token: string; revoke(): unknown }>;
  audit(entry: AuditEntry): unknown;
}
