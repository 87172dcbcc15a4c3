import {
  type AnyActorLogic,
  type AnyActorScope,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  type AnyTransitionDefinition,
  createActor,
  type MachineContext,
  stopChild,
} from 'xstate';

type Guard = (args: { context: MachineContext; event: AnyEventObject }) => boolean;
type Reported = { type: string; params: unknown };
type Info = Parameters<AnyActorScope['actionExecutor']>[0]['info'];

type Inspected = AnyActorScope['system'] & { _sendInspectionEvent(event: object): void };

/** An action's implementation. XState's own actions carry the other fields. */
interface Implementation {
  (info: Info, params: unknown): void;
  type: string;
  id?: string;
  sendId?: string;
  assignment?(args: Info & { spawn: unknown }, params: unknown): object;
  resolve?(...args: unknown[]): [unknown, unknown];
  execute(scope: AnyActorScope, params: unknown): void;
}

interface Action extends Reported {
  readonly exec: Implementation;
}

interface Arrow {
  /** Empty when nothing handles the event. */
  readonly transitions: AnyTransitionDefinition[];
  readonly actions: readonly Action[];
  readonly to: State;
}

/** What may follow one event in one state: the arrow of the first guard that passes, or else the one after the last. */
interface Row {
  readonly type: string;
  readonly guards: readonly Guard[];
  readonly arrows: Arrow[];
}

interface State {
  readonly snapshot: AnyMachineSnapshot;
  readonly rows: Map<string, Row>;
  always?: Row;
}

/** No chart handles this event, so XState goes straight on to the eventless transitions. */
const ALWAYS = 'xstate.table.always';

const STOP = stopChild('') as unknown as Implementation;

const answering = (answer: (name: string) => unknown) => new Proxy({}, { get: (_, name: string) => answer(name) });

const nodesFrom = (node: AnyStateNode): AnyStateNode[] => [
  node,
  ...Object.values<AnyStateNode>(node.states).flatMap(nodesFrom),
];

function checkCovered(node: AnyStateNode): void {
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  const actions = [node.entry, node.exit, ...transitions.map((each) => each.actions)].flat();
  const uncovered = {
    'parallel or history states': node.type === 'parallel' || node.type === 'history',
    'nested final states or outputs': (node.type === 'final' && node.path.length > 1) || node.output !== undefined,
    'invoked actors or the wildcard event': node.invoke.length > 0 || node.transitions.has('*'),
    'guards that are not plain names': transitions.some(({ guard = '' }) => typeof guard !== 'string'),
    'eventless transitions without a target': node.always?.some(({ target }) => !target),
    'inline actions or computed parameters': actions.some((action) =>
      typeof action === 'function'
        ? !/^xstate\.(raise|cancel)$/.test((action as Implementation).type)
        : typeof (action as Reported).params === 'function',
    ),
  };
  for (const [what, found] of Object.entries(uncovered))
    if (found) throw new Error(`The transition table does not cover ${what}, which '${node.id}' has.`);
}

/**
 * The same machine, with XState's answers cached. On every event XState works out which guards to try, which states
 * are left and entered, and what the snapshot's value is. For a fixed chart those never change, so this asks XState
 * once for each arrow, the first time that it is taken. Actors, mailboxes, timers and inspection stay XState's.
 */
export function tabled<Machine extends AnyStateMachine>(
  machine: Machine,
  actors: Record<string, AnyActorLogic> = {},
): Machine {
  const nodes = nodesFrom(machine.root);
  nodes.forEach(checkCovered);
  const { guards, actions: named } = machine.implementations;
  const byValue = new Map<string, State>();
  const byNodes = new WeakMap<object, State>();

  function stateOf(snapshot: AnyMachineSnapshot): State {
    const key = JSON.stringify(snapshot.value);
    const state = byValue.get(key) ?? { snapshot, rows: new Map() };
    byValue.set(key, state);
    byNodes.set(snapshot._nodes, state);
    return state;
  }

  /** The only inline actions are the two that XState adds for each `after`. */
  function actionOf({ type, params }: Reported): Action {
    if (Object.hasOwn(named, type)) return { type, params, exec: named[type] as unknown as Implementation };
    const { id, sendId } = params as Implementation;
    const inline = nodes.flatMap((node) => [...node.entry, ...node.exit]) as Implementation[];
    const exec = inline.find((each) => each.type === type && each.id === id && each.sendId === sendId);
    return { type, params: undefined, exec: exec as Implementation };
  }

  /** Has XState take one step, with only the guard at `passing` true and with actions that do nothing. */
  function ask(from: State, type: string, passing: number): { asked: string[]; arrow: Arrow } {
    const [asked, reported]: [string[], Reported[]] = [[], []];
    const implementations = {
      guards: answering((name) => () => asked.push(name) - 1 === passing),
      delays: answering(() => 0),
      actions: {},
    };
    const steps: { asked: string[]; arrow: Arrow }[] = [];
    const _sendInspectionEvent = (step: { snapshot: AnyMachineSnapshot; _transitions: Arrow['transitions'] }): void => {
      const arrow = {
        transitions: step._transitions,
        actions: reported.splice(0).map(actionOf),
        to: stateOf(step.snapshot),
      };
      steps.push({ asked: asked.slice(), arrow });
    };
    const scope = { system: { _sendInspectionEvent }, actionExecutor: (action: Reported) => reported.push(action) };
    const probe = {
      ...from.snapshot,
      machine: Object.create(machine, { implementations: { value: implementations } }),
    };
    machine.transition(probe, { type }, scope as unknown as AnyActorScope);
    return (type === ALWAYS && steps[1]) || { ...(steps[0] as (typeof steps)[0]), ...(type === ALWAYS && { asked }) };
  }

  function rowOf(state: State, type: string): Row {
    const { asked, arrow } = ask(state, type, -1);
    const row: Row = { type, guards: asked.map((name) => guards[name] as Guard), arrows: [] };
    row.arrows[asked.length] = arrow;
    state.rows.set(type, row);
    return row;
  }

  function choose(state: State, row: Row, context: MachineContext, event: AnyEventObject): Arrow {
    let index = 0;
    for (const args = { context, event }; index < row.guards.length && !row.guards[index]?.(args); ) index++;
    row.arrows[index] ??= ask(state, row.type, index).arrow;
    return row.arrows[index] as Arrow;
  }

  const snapshotOf = ({ snapshot: at }: State, context: MachineContext, children: object) =>
    ({
      status: at.status,
      output: undefined,
      error: undefined,
      machine,
      context,
      _nodes: at._nodes,
      value: at.value,
      tags: at.tags,
      children,
      historyValue: at.historyValue,
      matches: at.matches,
      hasTag: at.hasTag,
      can: at.can,
      getMeta: at.getMeta,
      toJSON: at.toJSON,
    }) as AnyMachineSnapshot;

  /** Runs an arrow's actions, and returns the snapshot that it leads to. */
  function take(
    arrow: Arrow,
    from: AnyMachineSnapshot,
    event: AnyEventObject,
    scope: AnyActorScope,
    raised: unknown[],
  ) {
    const { self, system } = scope;
    let { context, children } = from;
    const spawn = (src: string, { id, input }: { id: string; input: unknown }) => {
      const child = createActor(actors[src] as AnyActorLogic, { id, parent: self, input, src });
      if (children === from.children) children = { ...children };
      children[id] = child;
      scope.defer(() => child.start());
      return child;
    };
    for (const { type, params, exec } of arrow.actions) {
      if (exec.assignment) {
        context = Object.assign({}, context, exec.assignment({ context, event, self, system, spawn }, params));
        continue;
      }
      const info = { context, event, self, system };
      if (exec.resolve) {
        const at = context === from.context ? from : snapshotOf(arrow.to, context, children);
        const [, resolved] = exec.resolve(scope, at, info, params, exec, { internalQueue: raised });
        scope.actionExecutor({ type: exec.type, info, params: resolved, exec: () => exec.execute(scope, resolved) });
      } else scope.actionExecutor({ type, info, params, exec });
    }
    const isSame = context === from.context && arrow.to.snapshot._nodes === from._nodes;
    return isSame ? from : snapshotOf(arrow.to, context, children);
  }

  /** Takes an arrow, and then eventless transitions and raised events until the machine is at rest. */
  function settle(first: Arrow, from: AnyMachineSnapshot, cause: AnyEventObject, scope: AnyActorScope) {
    const raised: AnyEventObject[] = [];
    let snapshot = from;
    let event = cause;
    for (let arrow = first; ; ) {
      snapshot = take(arrow, snapshot, event, scope, raised);
      const { to: state, transitions: _transitions } = arrow;
      if (arrow !== initial)
        (scope.system as Inspected)._sendInspectionEvent({
          type: '@xstate.microstep',
          actorRef: scope.self,
          event,
          snapshot,
          _transitions,
        });
      if (snapshot.status !== 'active') break;
      state.always ??= rowOf(state, ALWAYS);
      arrow = choose(state, state.always, snapshot.context, event);
      if (arrow.transitions.length > 0) continue;
      if (raised.length === 0) return snapshot;
      event = raised.shift() as AnyEventObject;
      arrow = choose(state, state.rows.get(event.type) ?? rowOf(state, event.type), snapshot.context, event);
    }
    for (const id in snapshot.children) {
      const params = snapshot.children[id];
      const info = { context: snapshot.context, event, self: scope.self, system: scope.system };
      scope.actionExecutor({ type: STOP.type, info, params, exec: () => STOP.execute(scope, params) });
    }
    return snapshot;
  }

  const start = machine.resolveState({ value: {}, context: {} }) as AnyMachineSnapshot;
  const entries = start._nodes
    .toSorted((a, b) => a.order - b.order)
    .flatMap(({ entry }) => entry as (string | Reported)[]);
  const initial: Arrow = {
    transitions: [],
    actions: entries.map((entry) => actionOf(typeof entry === 'string' ? { type: entry, params: undefined } : entry)),
    to: stateOf(start),
  };
  const events = new Set<string>(machine.events);

  return Object.assign(Object.create(machine), {
    getInitialSnapshot(scope: AnyActorScope, input: unknown) {
      const context = (machine.config.context as (args: object) => MachineContext)({ input, self: scope.self });
      return settle(initial, snapshotOf(initial.to, context, {}), { type: 'xstate.init', input }, scope);
    },
    transition(snapshot: AnyMachineSnapshot, event: AnyEventObject, scope: AnyActorScope) {
      const state = byNodes.get(snapshot._nodes) ?? stateOf({ ...snapshot, context: {}, children: {} });
      const { type } = event;
      // Anyone may send an actor anything, so only the chart's own events get a row. XState takes the rest.
      const row = state.rows.get(type) ?? ((events.has(type) || type.startsWith('xstate.done.')) && rowOf(state, type));
      if (!row) return machine.transition(snapshot, event, scope);
      return settle(choose(state, row, snapshot.context, event), snapshot, event, scope);
    },
  });
}
