import type { AnyActorRef } from 'xstate';
import { type Awaitable, settle } from '../../base/awaitable.ts';

/** The life of one effect. It ends when the state that started the effect is left, and reports nothing after that. */
export class Scope<Event> {
  readonly #link: Pick<Link<Event>, 'send' | 'fault'>;
  #isOver = false;
  #controller: AbortController | undefined;
  #abortReason: { readonly reason: unknown } | undefined;

  constructor(link: Pick<Link<Event>, 'send' | 'fault'>) {
    this.#link = link;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Made on demand, since most work never looks at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason.reason);
    return this.#controller.signal;
  }

  /** Whether the work has looked at its signal, and so may react to an abort. */
  get isListening(): boolean {
    return this.#controller !== undefined;
  }

  report(event: Event): void {
    if (!this.#isOver) this.#link.send(event);
  }

  /** Hands on the result of `work`, unless the scope has ended by then. With no `failed`, an error fails the Run. */
  run<Value>(work: () => Awaitable<Value>, done: (value: Value) => void, failed?: (error: unknown) => void): void {
    settle(
      work,
      (value) => this.within(done, value),
      (error) => this.within(failed ?? this.#link.fault, error),
    );
  }

  within<Value>(next: (value: Value) => void, value: Value): void {
    if (this.#isOver) return;
    try {
      next(value);
    } catch (error) {
      this.#link.fault(error);
    }
  }

  end(): void {
    this.#isOver = true;
  }

  abort(reason?: unknown): void {
    this.#abortReason ??= { reason };
    this.#controller?.abort(reason);
  }
}

/** The way from effects back to their actor. */
export class Link<Event, Actor extends AnyActorRef = AnyActorRef> {
  /** A call has none until it gets a slot. */
  actor: Actor | undefined;
  /** Fails the Run. */
  readonly fault: (error: unknown) => void;
  #scope: Scope<Event> | undefined;

  constructor(fault: (error: unknown) => void) {
    this.fault = fault;
  }

  /** The scope of the effect that began last, whether or not it has ended. */
  get scope(): Scope<Event> {
    return this.#scope ?? this.beginScope();
  }

  beginScope(): Scope<Event> {
    this.#scope = new Scope(this);
    return this.#scope;
  }

  send(event: Event): void {
    if (this.actor?.getSnapshot().status === 'active') this.actor.send(event as never);
  }
}
