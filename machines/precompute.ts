import type { AnyStateNode } from 'xstate';

/**
 * XState looks up a state's `initial` and `invoke` in a cache on every entry and exit, which is a twentieth of the
 * cost of a Run. They never change, so this keeps their values on a state and on all those inside it.
 */
export function precompute(state: AnyStateNode): void {
  Object.defineProperties(state, { initial: { value: state.initial }, invoke: { value: state.invoke } });
  Object.values<AnyStateNode>(state.states).forEach(precompute);
}
