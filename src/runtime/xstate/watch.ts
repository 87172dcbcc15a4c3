import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import type { CallMachineContext } from '../../../machines/tool-call-setup.ts';
import { describeTransition, type Transition } from '../../../machines/transitions.ts';
import { settle } from '../../base/awaitable.ts';
import { messageOf } from '../../base/errors.ts';

/** The public name of a state: its top level, except that `dispatching` says whether it is running or paused. */
function nameOf({ value }: AnyMachineSnapshot): string {
  if (typeof value === 'string') return value;
  if ('dispatching' in value) return value.dispatching === 'paused' ? 'dispatching.paused' : 'dispatching.running';
  for (const name in value) return name;
  return '';
}

const ignore = (): void => {};

/** Tells the listener whenever an actor comes to rest in another state. */
export function watchStates(actor: AnyActorRef, listener: (state: string) => void): void {
  let last: string | undefined;
  const next = (snapshot: AnyMachineSnapshot): void => {
    const state = nameOf(snapshot);
    if (state !== last) listener(state);
    last = state;
  };
  actor.subscribe({ next, error: ignore });
}

/** The transitions that an inspection event tells of, and the call whose actor took them, if it was not the Run's. */
export function transitionsIn(event: InspectionEvent): { transition: Transition; callId?: string }[] {
  if (event.type !== '@xstate.microstep') return [];
  const callId = ((event.snapshot as AnyMachineSnapshot).context as Partial<CallMachineContext>).call?.id;
  return event._transitions.map((each) => ({ transition: describeTransition(each), ...(callId && { callId }) }));
}

type Callback = (value: never) => unknown;
type Warn = (message: string) => void;

/** XState rethrows a listener's exception from a timer, which would end the process. */
export function harmlessObserver(warn: Warn, first: unknown, error?: Callback, complete?: Callback) {
  const given = (typeof first === 'object' && first ? first : { next: first, error, complete }) as Record<
    string,
    Callback | undefined
  >;
  const wrap = (name: string) => (value?: unknown) =>
    settle(
      () => given[name]?.(value as never),
      ignore,
      (thrown) => warn(`A listener of the Run's actor threw: ${messageOf(thrown)}`),
    );
  return { next: wrap('next'), error: wrap('error'), complete: wrap('complete') };
}

const exposed = new WeakSet<object>();

/** Makes an actor of a Run safe to hand to the host, whose listeners may throw. It stays the real actor. */
export function expose<Actor extends AnyActorRef>(
  actor: Actor,
  runActor: AnyActorRef,
  warn: Warn,
  cancel: () => void,
): Actor {
  if (!exposed.has(actor)) {
    const subscribe = actor.subscribe.bind(actor);
    Object.assign(actor, {
      subscribe: (first: unknown, error?: Callback, complete?: Callback) =>
        subscribe(harmlessObserver(warn, first, error, complete)),
    });
    exposed.add(actor);
  }
  const { system } = actor;
  if (!exposed.has(system)) {
    const inspect = system.inspect.bind(system);
    system.inspect = (observer) => inspect(harmlessObserver(warn, observer));
    // A plain stop would orphan the calls and never settle the result.
    runActor.stop = () => {
      cancel();
      return runActor;
    };
    exposed.add(system);
  }
  return actor;
}
