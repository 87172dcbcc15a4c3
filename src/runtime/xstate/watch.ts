import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import type { CallMachineContext } from '../../../machines/tool-call.ts';
import { describeTransition } from '../../../machines/transitions.ts';
import { settle } from '../../base/awaitable.ts';
import { messageOf } from '../../base/errors.ts';
import type { LiveRun } from '../run/live-run.ts';

/** The public name of a state: its top level, except that `dispatching` says whether it is running or paused. */
function nameOf({ value }: AnyMachineSnapshot): string {
  if (typeof value === 'string') return value;
  if ('dispatching' in value) return value.dispatching === 'paused' ? 'dispatching.paused' : 'dispatching.running';
  return Object.keys(value)[0] as string;
}

/** Sends a `state` event whenever an actor comes to rest in another state. */
export function watchStates(run: LiveRun, actor: AnyActorRef, callId?: string): void {
  let last: string | undefined;
  const next = (snapshot: AnyMachineSnapshot): void => {
    const state = nameOf(snapshot);
    if (state !== last) run.emit?.(callId === undefined ? { type: 'state', state } : { type: 'state', state, callId });
    last = state;
  };
  actor.subscribe({ next, error: () => {} });
}

type Callback = (value: never) => unknown;

/** XState rethrows a listener's exception from a timer, which would end the process. */
const harmless =
  (run: LiveRun, callback: Callback | undefined) =>
  (value?: unknown): void =>
    settle(
      () => callback?.(value as never),
      () => {},
      (error) => run.warn(`A listener of the Run's actor threw: ${messageOf(error)}`),
    );

function harmlessObserver(run: LiveRun, first: unknown, error?: Callback, complete?: Callback) {
  const given = (typeof first === 'object' && first ? first : { next: first, error, complete }) as Record<
    string,
    Callback | undefined
  >;
  const wrap = (name: string) => harmless(run, given[name]?.bind(given));
  return { next: wrap('next'), error: wrap('error'), complete: wrap('complete') };
}

const exposed = new WeakSet<object>();

/** Makes an actor safe to hand to the host, whose listeners may throw. It stays the real actor. */
export function expose<Actor extends AnyActorRef>(run: LiveRun, actor: Actor): Actor {
  if (!exposed.has(actor)) {
    const subscribe = actor.subscribe.bind(actor);
    Object.assign(actor, {
      subscribe: (first: unknown, error?: Callback, complete?: Callback) =>
        subscribe(harmlessObserver(run, first, error, complete)),
    });
    exposed.add(actor);
  }
  const { system } = actor;
  if (!exposed.has(system)) {
    const inspect = system.inspect.bind(system);
    system.inspect = (observer) => inspect(harmlessObserver(run, observer));
    // A plain stop would orphan the calls and never settle the result.
    run.actor.stop = () => {
      run.actor.send({ type: 'cancel' });
      return run.actor;
    };
    exposed.add(system);
  }
  return actor;
}

/** The inspector to create a Run's actor with; `undefined` when nobody watches, because one costs time. */
export function inspectorFor(run: LiveRun): ((event: InspectionEvent) => void) | undefined {
  let wantsTransitions = false;
  for (let each: LiveRun | undefined = run; each; each = each.parent?.run) {
    wantsTransitions ||= each.blueprint.plugins.some(({ transitions }) => transitions);
  }
  const { inspect } = run.root.options;
  if (!wantsTransitions && !inspect) return undefined;
  const host = inspect ? harmlessObserver(run, inspect).next : undefined;
  return (event) => {
    host?.(event);
    if (!wantsTransitions || event.type !== '@xstate.microstep') return;
    const callId = ((event.snapshot as AnyMachineSnapshot).context as Partial<CallMachineContext>).ticket?.id;
    for (const definition of event._transitions) {
      run.emit?.({ type: 'transition', transition: describeTransition(definition), ...(callId && { callId }) });
    }
  };
}
