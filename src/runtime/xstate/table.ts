import {
  type AnyActorLogic,
  type AnyActorRef,
  type AnyActorScope,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
  type MachineContext,
  stopChild,
} from 'xstate';
import { type Action, type Arrow, type Implementation, type Info, Rows, type State } from './rows.ts';

type Children = Record<string, AnyActorRef>;
type System = AnyActorScope['system'] & { _sendInspectionEvent(event: object): void; isUnwatched?: boolean };

const STOP = stopChild('') as unknown as Implementation;

/** Until someone inspects this system, the table builds no inspection events for it. */
export function markUnwatched(actor: AnyActorRef): void {
  const system = actor.system as System;
  system.isUnwatched = true;
  system.inspect = inspectFromNowOn.bind(system, system.inspect);
}

function inspectFromNowOn(this: System, inspect: System['inspect'], observer: Parameters<System['inspect']>[0]) {
  this.isUnwatched = false;
  return inspect(observer);
}

function snapshotOf({ snapshot: at }: State, context: MachineContext, children: Children): AnyMachineSnapshot {
  const { status, machine, _nodes, value, tags, historyValue, matches, hasTag, can, getMeta, toJSON } = at;
  const [output, error] = [undefined, undefined];
  return {
    status,
    output,
    error,
    machine,
    context,
    _nodes,
    value,
    tags,
    children,
    historyValue,
    matches,
    hasTag,
    can,
    getMeta,
    toJSON,
  } as AnyMachineSnapshot;
}

/** What one event does to one actor. */
class Macrostep {
  readonly #scope: AnyActorScope;
  readonly #actors: Record<string, AnyActorLogic>;
  readonly #from: AnyMachineSnapshot;
  /** An actor's first actions wait until it is started. */
  readonly #isInitial: boolean;
  #context: MachineContext;
  #children: Children;
  #raised: AnyEventObject[] | undefined;

  constructor(
    scope: AnyActorScope,
    actors: Record<string, AnyActorLogic>,
    from: AnyMachineSnapshot,
    isInitial: boolean,
  ) {
    this.#scope = scope;
    this.#actors = actors;
    this.#from = from;
    this.#isInitial = isInitial;
    this.#context = from.context;
    this.#children = from.children;
  }

  /** Takes an arrow, and then eventless transitions and raised events until the machine is at rest. */
  settle(rows: Rows, first: Arrow, cause: AnyEventObject): AnyMachineSnapshot {
    const { self: actorRef } = this.#scope;
    const system = this.#scope.system as System;
    let event = cause;
    for (let arrow = first; ; ) {
      const { to: state, transitions: _transitions, actions } = arrow;
      for (const action of actions) this.#act(action, event);
      if (!system.isUnwatched && arrow !== rows.initial)
        system._sendInspectionEvent({
          type: '@xstate.microstep',
          actorRef,
          event,
          snapshot: this.#snapshotIn(state),
          _transitions,
        });
      if (state.snapshot.status !== 'active') {
        for (const id in this.#children) this.#execute(STOP, this.#children[id], event);
        return this.#snapshotIn(state);
      }
      arrow = rows.eventlessArrow(state, this.#context, event);
      if (arrow.transitions.length > 0) continue;
      if (!this.#raised?.length) return this.#snapshotIn(state);
      event = this.#raised.shift() as AnyEventObject;
      arrow = rows.arrowFor(state, this.#context, event) ?? arrow;
    }
  }

  #snapshotIn(state: State): AnyMachineSnapshot {
    const { context, children, _nodes } = this.#from;
    const isSame = this.#context === context && this.#children === children && state.snapshot._nodes === _nodes;
    return isSame ? this.#from : snapshotOf(state, this.#context, this.#children);
  }

  #infoFor(event: AnyEventObject): Info {
    return { context: this.#context, event, self: this.#scope.self, system: this.#scope.system };
  }

  #act({ type, params, exec, assignment, resolve }: Action, event: AnyEventObject): void {
    const scope = this.#scope;
    if (assignment) {
      const { self, system } = scope;
      const args = { context: this.#context, event, self, system, spawn: this.#spawn.bind(this) };
      this.#context = { ...this.#context, ...assignment(args, params) };
    } else if (exec.actorRef) {
      const id = exec.actorRef(this.#infoFor(event));
      this.#execute(exec, this.#children[id], event);
      if (id in this.#children) delete this.#ownChildren()[id];
    } else if (resolve) {
      // `raise`, `cancel` and `sendParent` take their context from the info, and only the machine from the snapshot.
      this.#raised ??= [];
      const resolved = resolve(scope, this.#from, this.#infoFor(event), params, exec, { internalQueue: this.#raised });
      this.#execute(exec, resolved[1], event);
    } else if (this.#isDirect) exec(this.#infoFor(event), params);
    else scope.actionExecutor({ type, info: this.#infoFor(event), params, exec });
  }

  /** XState's executor adds nothing but an inspection event, once an actor has started. */
  get #isDirect(): boolean {
    return !this.#isInitial && (this.#scope.system as System).isUnwatched === true;
  }

  #execute({ type, execute }: Implementation, params: unknown, event: AnyEventObject): void {
    const scope = this.#scope;
    if (this.#isDirect) execute(scope, params);
    else scope.actionExecutor({ type, info: this.#infoFor(event), params, exec: () => execute(scope, params) });
  }

  #ownChildren(): Children {
    if (this.#children === this.#from.children) this.#children = { ...this.#children };
    return this.#children;
  }

  #spawn(src: string, { id, input }: { id: string; input: unknown }): AnyActorRef {
    const child = createActor(this.#actors[src] as AnyActorLogic, { id, parent: this.#scope.self, input, src });
    this.#ownChildren()[id] = child;
    this.#scope.defer(() => child.start());
    return child;
  }
}

/**
 * The same machine, at the speed of a table. On every event XState works out again which states are left and entered,
 * and rebuilds the snapshot's value and tags; this looks all that up. Actors, mailboxes, timers and inspection stay
 * XState's, and so does any event that the table has no row for.
 */
export function tabled<Machine extends AnyStateMachine>(
  machine: Machine,
  actors: Record<string, AnyActorLogic> = {},
): Machine {
  const rows = new Rows(machine);
  const contextFor = machine.config.context as (args: object) => MachineContext;
  return Object.assign(Object.create(machine), {
    getInitialSnapshot(scope: AnyActorScope, input: unknown) {
      const from = snapshotOf(rows.initial.to, contextFor({ input, self: scope.self }), {});
      return new Macrostep(scope, actors, from, true).settle(rows, rows.initial, { type: 'xstate.init', input });
    },
    transition(snapshot: AnyMachineSnapshot, event: AnyEventObject, scope: AnyActorScope) {
      const arrow = rows.arrowFor(rows.stateOf(snapshot), snapshot.context, event);
      if (arrow === undefined) return machine.transition(snapshot, event, scope);
      return new Macrostep(scope, actors, snapshot, false).settle(rows, arrow, event);
    },
  });
}
