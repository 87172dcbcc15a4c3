import { AsyncLocalStorage } from 'node:async_hooks';
import { hash } from 'node:crypto';
import type { LiveCall } from '../../runtime/live/live.ts';

export type Given = { readonly value: unknown } | { readonly error: unknown };

/** A call to a fake that the explorer holds: first before it has its effect, and then before its reply. */
export interface Held {
  /** Such as `charge("A1",60)`. */
  readonly what: string;
  /** `waiting` until it is let through, and `running` while the fake works. */
  state: 'waiting' | 'running' | Given;
  perform(): void;
  reply(given: Given): void;
}

/** Some of the user's code at work on one call: a try of a tool or a step, a body, its checks or its hooks. */
export class Task {
  readonly call: LiveCall;
  /** The effect that it belongs to. The call has given up on the task once this is over. */
  readonly scope: LiveCall['link']['scope'];
  readonly kind: 'try' | 'body' | 'check' | 'hook';
  readonly held = new Set<Held>();
  /** A `stub` runs no code: the scenario says what it may give. */
  state: 'stub' | 'waiting' | 'running' | Given;
  /** Stands for all that its code has seen so far, and so for its local variables. */
  trace = '';
  start: () => void = () => {};
  deliver: (given: Given) => void = () => {};

  constructor(call: LiveCall, kind: Task['kind'], state: Task['state']) {
    this.call = call;
    this.scope = call.link.scope;
    this.kind = kind;
    this.state = state;
  }

  /** Whether its code is at work by itself, as opposed to waiting for the explorer. */
  get isBusy(): boolean {
    const held = [...this.held];
    return held.some(({ state }) => state === 'running') || (this.state === 'running' && held.length === 0);
  }

  saw(what: string): void {
    this.trace = hash('sha1', this.trace + what, 'base64');
  }

  run<Value>(work: () => Value): Value {
    return current ? current.run(this, work) : work();
  }
}

/** It slows every promise in the process, so there is none until something has been gated. */
let current: AsyncLocalStorage<Task> | undefined;

export function followTasks(): AsyncLocalStorage<Task> {
  current ??= new AsyncLocalStorage();
  return current;
}

export async function outcomeOf(work: () => unknown): Promise<Given> {
  try {
    return { value: await work() };
  } catch (error) {
    return { error };
  }
}
