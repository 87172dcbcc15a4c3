// The order tool that is killed, and the outside world that it acts on: one file for each order, a line for each effect.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { capability, createAgent, type Store, type StoreOptions, type ToolContext, ToolError, tool } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { sqliteStore } from 'runchart/sqlite';
import { z } from 'zod';
import { functionModel } from '../../../src/testing/function-model.ts';

export const STEPS = ['reserve', 'charge', 'ship'] as const;
export const GUARDS = ['keyed', 'reconciled', 'plain'] as const;
export const MOMENTS = [
  'before an effect',
  'after an effect',
  'before an undo',
  'after an undo',
  'before a write',
  'during a write',
  'after a write',
] as const;
export type Moment = (typeof MOMENTS)[number];

/** Bugs that can be planted, to show that the check finds them. */
export type Flaw = 'the key changes' | 'an undo is forgotten' | 'the store answers before it has saved';

export interface Setting {
  /** The path of a SQLite file, or the URL of a PostgreSQL database. */
  readonly database: string;
  readonly ledger: string;
  readonly flaw?: Flaw | undefined;
}

export const LEASE: StoreOptions = { leaseMs: 500 };

export const storeAt = (database: string): Store =>
  (database.startsWith('postgres') ? postgresStore : sqliteStore)(database, LEASE);

const orderInput = z.object({ guards: z.array(z.enum(GUARDS)), isSideBySide: z.boolean(), isShippable: z.boolean() });
export type Order = z.infer<typeof orderInput>;

export const effectsOf = (ledger: string, threadId: string) =>
  readFileSync(join(ledger, threadId), 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as { what: string; key: string });

export function shopAgent({ ledger, flaw }: Setting, store: Store, pass: (moment: Moment) => void = () => {}) {
  function step(ctx: ToolContext, { guards, isShippable }: Order, index: number) {
    const [name, guard, { threadId }] = [STEPS[index], guards[index], ctx.deps];
    const enter = (what: string, key: string) =>
      appendFileSync(join(ledger, threadId), `${JSON.stringify({ what, key })}\n`);
    const has = (key: string) => effectsOf(ledger, threadId).some((effect) => effect.key === key);
    return ctx.step(
      name,
      ({ idempotencyKey }) => {
        const key = flaw === 'the key changes' ? `${idempotencyKey} ${process.pid}` : idempotencyKey;
        pass('before an effect');
        if (name === 'ship' && !isShippable) throw new ToolError('The carrier does not go there.');
        if (guard !== 'keyed' || !has(key)) enter(name, key);
        pass('after an effect');
        return name;
      },
      {
        idempotency: guard === 'keyed' ? 'key' : 'none',
        ...(guard === 'reconciled' && {
          reconcile: ({ idempotencyKey }) =>
            has(idempotencyKey) ? { happened: true, value: name } : { happened: false },
        }),
        undo(done, { idempotencyKey }) {
          pass('before an undo');
          if (flaw !== 'an undo is forgotten') enter(`undo ${done}`, idempotencyKey);
          pass('after an undo');
        },
      },
    );
  }

  const order = tool({
    name: 'order',
    description: 'Places an order.',
    input: orderInput,
    idempotency: 'steps',
    async execute(args, ctx) {
      const reserved = step(ctx, args, 0);
      if (!args.isSideBySide) await reserved;
      await Promise.all([reserved, step(ctx, args, 1)]);
      await ctx.ask('confirm', { reason: 'Ship it?' });
      await ctx.sleep('cool-off', 50);
      await step(ctx, args, 2);
    },
  });

  // The prompt is the order, as JSON.
  const model = functionModel(({ step, messages }) => {
    const [{ text }] = messages[0].content as { text: string }[];
    return step === 0 ? { calls: [{ tool: 'order', args: JSON.parse(text) }] } : 'Done.';
  });
  const capabilities = [capability({ id: 'shop', tools: [order] })];
  return createAgent({ name: 'shop', model, store, capabilities, recovery: { baseDelayMs: 5 } });
}
