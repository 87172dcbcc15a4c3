import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';

/** One arrow of a chart. Its `id` is the same in charts, events and coverage reports. */
export interface Transition {
  /** For example `call.checkingPolicy: checked [isDenied]`. */
  readonly id: string;
  /** A state's id, such as `run.dispatching.paused`. */
  readonly source: string;
  /** Left out when the transition only runs actions. */
  readonly target: string | undefined;
  /** The event's type, `always`, `after <delay>`, `call ended` or `call crashed`. */
  readonly trigger: string;
  readonly guard: string | undefined;
}

const CHILD_EVENTS: Record<string, string> = {
  'xstate.done.actor.*': 'call ended',
  'xstate.error.actor.*': 'call crashed',
};

function triggerOf(definition: AnyTransitionDefinition): string {
  if ('delay' in definition) return `after ${definition.delay}`;
  return CHILD_EVENTS[definition.eventType] ?? (definition.eventType || 'always');
}

const described = new WeakMap<AnyTransitionDefinition, Transition>();

/** Names a transition of either machine, as found in the `_transitions` of an XState microstep event. */
export function describeTransition(definition: AnyTransitionDefinition): Transition {
  let transition = described.get(definition);
  if (transition === undefined) {
    const source = definition.source.id;
    const trigger = triggerOf(definition);
    const guard = definition.guard === undefined ? undefined : String(definition.guard);
    const id = `${source}: ${trigger}${guard === undefined ? '' : ` [${guard}]`}`;
    transition = { id, source, target: definition.target?.[0]?.id, trigger, guard };
    described.set(definition, transition);
  }
  return transition;
}

const definitionsOf = (node: AnyStateNode): AnyTransitionDefinition[] => [
  ...[...node.transitions.values()].flat(),
  ...(node.always ?? []),
  ...Object.values<AnyStateNode>(node.states).flatMap(definitionsOf),
];

/** Every transition of a machine: guarded, delayed and eventless ones too. */
export const transitionsOf = (machine: AnyStateMachine): Transition[] =>
  definitionsOf(machine.root).map(describeTransition);
