import type { Awaitable } from '../base/awaitable.ts';
import type { Infer, Schema } from './schema.ts';

/** A value as it comes back from JSON, which is how a body gets every step's value, the first time too. */
export type Saved<Value> = unknown extends Value
  ? Value
  : Value extends { toJSON(): infer Json }
    ? Json
    : Value extends bigint
      ? string
      : Value extends ReadonlySet<infer Item>
        ? Saved<Item>[]
        : Value extends ReadonlyMap<infer Key, infer Item>
          ? Key extends string
            ? Record<string, Saved<Item>>
            : [Saved<Key>, Saved<Item>][]
          : Value extends object
            ? {
                [Key in keyof Value as Value[Key] extends (...args: never[]) => unknown ? never : Key]: Saved<
                  Value[Key]
                >;
              }
            : Value;

/** What the outside world says of a lost try. `undefined` means that it cannot tell. */
export type Reconciled<Value = unknown> =
  { readonly happened: true; readonly value: Value } | { readonly happened: false } | undefined;

export interface StepContext {
  /** The same for every try of this step, in any process. */
  readonly idempotencyKey: string;
  readonly signal: AbortSignal;
}

export interface StepOptions<Value> {
  /** As a tool's: `'read-only'` and `'key'` let runchart try the step again when a try gave no answer. */
  readonly idempotency?: 'none' | 'read-only' | 'key' | undefined;
  /** Looks up whether a lost try took effect, usually by its key. */
  reconcile?(step: StepContext): Awaitable<Reconciled<Value>>;
  /** Runs, as a step of its own, if the call later fails, is denied or is cancelled. */
  undo?(value: Saved<Value>, step: StepContext): unknown;
  /** Default ten minutes. */
  readonly timeoutMs?: number | undefined;
}

/** Who must approve. Left out, one approval from anyone will do. */
export interface Approvers {
  /** How many people, told apart by the `by` of their answers. */
  readonly needs?: number | undefined;
  /** Only these may answer. */
  readonly approvers?: readonly string[] | undefined;
}

export interface AskOptions extends Approvers {
  readonly reason: string;
  /** Plain JSON that the person is shown. */
  readonly details?: unknown;
  /** An approval holds only while the reason and the details stay the same. If they vary, this is compared instead. */
  readonly code?: string | undefined;
}

export interface WaitForOptions<EventSchema> {
  /** A signal that does not fit it is dropped with a warning, and the wait goes on. */
  readonly schema?: EventSchema;
  /** The signal's name, if it is not the wait's own. With this, a body can wait for one signal twice. */
  readonly signal?: string | undefined;
  /** After this long, the wait throws a `ToolError`. */
  readonly timeoutMs?: number | undefined;
}

/**
 * What a tool with `idempotency: 'steps'` does its work through. Its `execute` is run again from the top after every
 * wait and every crash, and each of these then gives what it gave before. Each needs a name of its own in the call.
 */
export interface Steps {
  /**
   * Does something once. Its intent is saved before it starts, and its value before the body goes on.
   *
   * @example
   * const charge = await ctx.step('charge', ({ idempotencyKey }) => bank.charge(amount, idempotencyKey), {
   *   idempotency: 'key',
   *   undo: (charge) => bank.refund(charge.id),
   * });
   */
  step<Value>(
    name: string,
    work: (step: StepContext) => Awaitable<Value>,
    options?: StepOptions<NoInfer<Value>>,
  ): Promise<Saved<Value>>;
  /**
   * Waits for a person's approval. A denial throws a `ToolError`.
   *
   * @example
   * const { by } = await ctx.ask('ship', { reason: 'The address is new.', details: { address } });
   */
  ask(name: string, options: AskOptions): Promise<{ readonly by: string | undefined }>;
  /**
   * Waits for the signal of this name, and gives its value. One that has come already is used at once.
   *
   * @example
   * const { at } = await ctx.waitFor('delivered', { schema: z.object({ at: z.string() }), timeoutMs: 86_400_000 });
   */
  waitFor<const EventSchema extends Schema | undefined = undefined>(
    name: string,
    options?: WaitForOptions<EventSchema>,
  ): Promise<Infer<EventSchema>>;
  /** Waits for this long, counted from the first time that the body came here. */
  sleep(name: string, ms: number): Promise<void>;
}
