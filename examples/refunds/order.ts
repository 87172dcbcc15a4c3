import { type Plugin, tool } from 'runchart';
import { z } from 'zod';
import type { Shop } from './services.ts';

/** How long a customer has to change their mind before an order is shipped. */
export const COOL_OFF_MS = 15 * 60 * 1000;

/** After a wait or a crash this runs again from the top, and each finished step gives what it gave before. */
export const orderTool = (plugin: Plugin<Shop>) =>
  tool({
    name: 'place_order',
    description: 'Order an item for the customer. It is shipped after a manager has released it.',
    input: z.object({ item: z.string() }),
    idempotency: 'steps',
    managed: { id: 'orders/place', effects: ['write', 'external'] },
    async execute({ item }, ctx) {
      const { warehouse, cards, carrier } = ctx.deps.plugins.require(plugin);
      const purchase = { item, customer: ctx.deps.identity.customer };

      // The warehouse has no keys, but it can look a reference up, so a lost try settles itself.
      await ctx.step('reserve', ({ idempotencyKey }) => warehouse.book(purchase, idempotencyKey), {
        async reconcile({ idempotencyKey }) {
          const value = await warehouse.find(idempotencyKey);
          return value === undefined ? { happened: false } : { happened: true, value };
        },
        undo: (reservation) => warehouse.cancel(reservation),
      });
      // The card provider charges once for each key, so a lost try is simply made again.
      const charge = await ctx.step('charge', ({ idempotencyKey }) => cards.book(purchase, idempotencyKey), {
        idempotency: 'key',
        undo: (charge) => cards.cancel(charge),
      });

      await ctx.ask('release', { reason: 'A manager releases each order.', details: { item, charge } });
      await ctx.sleep('cool-off', COOL_OFF_MS);

      // The carrier offers neither, so a lost try is listed as unknown for someone to settle.
      const parcel = await ctx.step('ship', ({ idempotencyKey }) => carrier.book(purchase, idempotencyKey), {
        undo: (parcel) => carrier.cancel(parcel),
      });
      return { item, charge, parcel };
    },
  });
