import type {
  AnyActorScope,
  AnyEventObject,
  AnyMachineSnapshot,
  AnyStateMachine,
  AnyStateNode,
  AnyTransitionDefinition,
  MachineContext,
} from 'xstate';

type Guard = (args: { context: MachineContext; event: AnyEventObject }) => boolean;
type Reported = { readonly type: string; readonly params: unknown };
export type Info = Parameters<AnyActorScope['actionExecutor']>[0]['info'];

/** An action's implementation. XState's own actions carry the other fields. */
export interface Implementation {
  (info: Info, params: unknown): void;
  type: string;
  id?: string;
  sendId?: string;
  actorRef?(info: Info): string;
  assignment?(args: Info & { spawn: unknown }, params: unknown): object;
  resolve?(...args: unknown[]): [unknown, unknown];
  execute(scope: AnyActorScope, params: unknown): void;
}

export interface Action extends Reported, Pick<Implementation, 'assignment' | 'resolve'> {
  readonly exec: Implementation;
}

export interface Arrow {
  /** Empty when nothing handles the event. */
  readonly transitions: AnyTransitionDefinition[];
  readonly actions: readonly Action[];
  readonly to: State;
}

/** What may follow one event in one state: the arrow of the first guard that passes, or else the one after the last. */
interface Row {
  readonly type: string;
  readonly guards: readonly Guard[];
  readonly arrows: (Arrow | undefined)[];
}

export interface State {
  /** Its value, tags and status are those of every snapshot in this state. */
  readonly snapshot: AnyMachineSnapshot;
  readonly rows: Map<string, Row>;
  always: Row | undefined;
}

/** No chart handles this event, so XState goes straight on to the eventless transitions. */
const ALWAYS = 'xstate.table.always';

const answering = (answer: (name: string) => unknown) => new Proxy({}, { get: (_, name: string) => answer(name) });

const nodesFrom = (node: AnyStateNode): AnyStateNode[] => [
  node,
  ...Object.values<AnyStateNode>(node.states).flatMap(nodesFrom),
];

/** XState's own actions and guards that the table would run wrongly. */
function checkImplementations({ implementations: { actions, guards } }: AnyStateMachine): void {
  const isCovered = ({ resolve, type }: Implementation): boolean =>
    !resolve || /^xstate\.(assign|raise|cancel|sendTo|stopChild)$/.test(type);
  const [name] =
    Object.entries(actions).find(([, action]) => !isCovered(action as Implementation)) ??
    Object.entries(guards).find(([, guard]) => typeof guard !== 'function' || 'check' in guard) ??
    [];
  if (name) throw new Error(`The transition table does not cover the kind of action or guard that '${name}' is.`);
}

function checkCovered(node: AnyStateNode): void {
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  const actions = [node.entry, node.exit, ...transitions.map((each) => each.actions)].flat();
  const uncovered = {
    'parallel or history states': node.type === 'parallel' || node.type === 'history',
    'nested final states or outputs': (node.type === 'final' && node.path.length > 1) || node.output !== undefined,
    'invoked actors or the wildcard event': node.invoke.length > 0 || node.transitions.has('*'),
    'guards that are not plain names': transitions.some(({ guard = '' }) => typeof guard !== 'string'),
    'inline actions on a transition': transitions.some((each) => each.actions.some((one) => typeof one === 'function')),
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
 * XState's answers about one machine: which guards an event tries, which actions each outcome runs, and where it leads.
 * For a fixed chart those never change, so XState is asked once for each, the first time that it is needed.
 */
export class Rows {
  readonly initial: Arrow;
  readonly #machine: AnyStateMachine;
  readonly #inline: Implementation[];
  readonly #byValue = new Map<string, State>();
  readonly #byNodes = new WeakMap<object, State>();

  constructor(machine: AnyStateMachine) {
    const nodes = nodesFrom(machine.root);
    nodes.forEach(checkCovered);
    checkImplementations(machine);
    this.#machine = machine;
    this.#inline = nodes.flatMap((node) => [...node.entry, ...node.exit]) as Implementation[];
    const start = machine.resolveState({ value: {}, context: {} }) as AnyMachineSnapshot;
    const entries = start._nodes
      .toSorted((a, b) => a.order - b.order)
      .flatMap(({ entry }) => entry as (string | Reported)[]);
    const actions = entries.map((entry) =>
      this.#actionOf(typeof entry === 'string' ? { type: entry, params: undefined } : entry),
    );
    this.initial = { transitions: [], actions, to: this.stateOf(start) };
  }

  stateOf(snapshot: AnyMachineSnapshot): State {
    const known = this.#byNodes.get(snapshot._nodes);
    if (known) return known;
    const key = JSON.stringify(snapshot.value);
    const state = this.#byValue.get(key) ?? {
      snapshot: { ...snapshot, machine: this.#machine, context: {}, children: {} },
      rows: new Map(),
      always: undefined,
    };
    this.#byValue.set(key, state);
    this.#byNodes.set(snapshot._nodes, state);
    return state;
  }

  /** Anyone may send an actor anything, so only the chart's own events get a row. */
  arrowFor(state: State, context: MachineContext, event: AnyEventObject): Arrow | undefined {
    const { type } = event;
    let row = state.rows.get(type);
    if (row === undefined) {
      if (!this.#machine.events.includes(type) && !type.startsWith('xstate.done.')) return undefined;
      row = this.#rowOf(state, type);
      state.rows.set(type, row);
    }
    return this.#choose(state, row, context, event);
  }

  eventlessArrow(state: State, context: MachineContext, event: AnyEventObject): Arrow {
    state.always ??= this.#rowOf(state, ALWAYS);
    return this.#choose(state, state.always, context, event);
  }

  #choose(state: State, { type, guards, arrows }: Row, context: MachineContext, event: AnyEventObject): Arrow {
    let index = 0;
    while (index < guards.length && !(guards[index] as Guard)({ context, event })) index++;
    arrows[index] ??= this.#ask(state, type, index).arrow;
    return arrows[index] as Arrow;
  }

  #rowOf(state: State, type: string): Row {
    const { asked, arrow } = this.#ask(state, type, -1);
    const guards = asked.map((name) => this.#machine.implementations.guards[name] as Guard);
    return { type, guards, arrows: [...guards.map(() => undefined), arrow] };
  }

  /** The only inline actions are the two that XState adds for each `after`. */
  #actionOf({ type, params }: Reported): Action {
    const named = this.#machine.implementations.actions[type] as Implementation | undefined;
    const isIt = ({ id, sendId, type: own }: Implementation): boolean =>
      own === type && id === (params as Implementation).id && sendId === (params as Implementation).sendId;
    const exec = named ?? (this.#inline.find(isIt) as Implementation);
    return { type, params: named && params, exec, assignment: exec.assignment, resolve: exec.resolve };
  }

  /** Has XState take one step, with only the guard at `passing` true and with actions that do nothing. */
  #ask(from: State, type: string, passing: number): { asked: string[]; arrow: Arrow } {
    const [asked, reported]: [string[], Reported[]] = [[], []];
    const implementations = {
      guards: answering((name) => () => asked.push(name) - 1 === passing),
      delays: answering(() => 0),
      actions: {},
    };
    const steps: { asked: string[]; arrow: Arrow }[] = [];
    const _sendInspectionEvent = (step: { snapshot: AnyMachineSnapshot; _transitions: Arrow['transitions'] }): void => {
      const actions = reported.splice(0).map((action) => this.#actionOf(action));
      steps.push({
        asked: asked.slice(),
        arrow: { transitions: step._transitions, actions, to: this.stateOf(step.snapshot) },
      });
    };
    const scope = { system: { _sendInspectionEvent }, actionExecutor: (action: Reported) => reported.push(action) };
    const machine = Object.create(this.#machine, { implementations: { value: implementations } });
    this.#machine.transition({ ...from.snapshot, machine }, { type }, scope as unknown as AnyActorScope);
    const [first, second] = steps as [(typeof steps)[0], ...typeof steps];
    return type === ALWAYS ? (second ?? { asked, arrow: first.arrow }) : first;
  }
}
