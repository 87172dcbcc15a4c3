import type { State } from './graph.ts';
import { isAnyCalls, threadsOf, type WalkScenario } from './scenario.ts';

/** What would shrink a search that has grown too large, judged by the states that it has found. */
export function adviceFor(scenario: WalkScenario<never>, states: readonly State[], readsHistory: boolean): string {
  const advice: string[] = [];
  const { faults } = states.at(-1) as State;
  if (faults > 0) {
    const within = states.filter((state) => state.faults < faults && !state.isSaving).length;
    advice.push(`with maxFaults: ${faults - 1} it is complete in ${within} states`);
    const counts = new Map<string, number>();
    for (const { via } of states)
      if (via?.fault && via.fault !== 'cancel') counts.set(via.fault, (counts.get(via.fault) ?? 0) + 1);
    const [most] = [...counts].sort((a, b) => b[1] - a[1]);
    if (most) advice.push(`leave '${most[0]}' out of faults, which leads to the most states`);
  }
  const threads = threadsOf(scenario);
  if (!scenario.world && Object.values(scenario.results ?? {}).includes('real'))
    advice.push('give `world`, so that orders with the same effect count as one');
  if (threads.some(({ replies }) => isAnyCalls(replies))) advice.push('lower the steps or the parallel of anyCalls()');
  if (threads.length > 2) advice.push('use two threads, which show most races');
  if (readsHistory)
    advice.push('have invariants read the fakes or `executions` rather than `result.calls` or `result.state`');
  advice.push('list fewer replies, parallel calls or results');
  return `To shrink it: ${advice.join('; ')}. Or raise maxStates, or use walk().`;
}
