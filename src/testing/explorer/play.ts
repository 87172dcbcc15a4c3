import { runMachine } from '../../../machines/run.ts';
import { toolCallMachine } from '../../../machines/tool-call.ts';
import { transitionsOf } from '../../../machines/transitions.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { toJsonText } from '../../base/json.ts';
import type { PathStep, Report } from '../report.ts';
import { type Choice, COMMIT } from './choice.ts';
import { choicesOf, step } from './choices.ts';
import { judge } from './judge.ts';
import { Replay, type Setting } from './replay.ts';
import type { Execution } from './scenario.ts';
import { diverged } from './search.ts';

/**
 * Plays one path and judges it where it stops. `choose` returns the next choice, or nothing to stop; the store's commits
 * count as part of the choice before them.
 */
export async function play(
  replay: Replay,
  choose: (choices: readonly Choice[]) => Awaitable<Choice | undefined>,
  judgesEarly = false,
): Promise<PathStep[]> {
  const steps: { choice: string; transitions: PathStep['transitions'][number][] }[] = [];
  const opening: PathStep['transitions'][number][] = [];
  try {
    replay.watch();
    await replay.begin();
    for (;;) {
      (steps.at(-1)?.transitions ?? opening).push(...replay.takeTransitions());
      const choices = choicesOf(replay);
      const choice = choices.length > 0 ? await choose(choices) : undefined;
      if (choice === undefined) break;
      if (choice.label !== COMMIT) steps.push({ choice: choice.label, transitions: opening.splice(0) });
      await step(replay, choice);
    }
    if (replay.hasEnded || (judgesEarly && replay.violations.length === 0)) await judge(replay);
    return steps;
  } finally {
    await replay.dispose();
  }
}

/** Plays a path by its labels. `onRest` is told, whenever the store has saved all that it has, how many have been taken. */
export async function playPath(
  setting: Setting,
  path: readonly string[],
  onRest?: (replay: Replay, taken: number) => Promise<void>,
) {
  const replay = new Replay(setting);
  let taken = 0;
  const choose = async (choices: readonly Choice[]): Promise<Choice | undefined> => {
    const commit = choices.find(({ label }) => label === COMMIT);
    if (!commit) await onRest?.(replay, taken);
    const named = choices.find(({ label }) => label === path[taken]);
    if (named) taken++;
    if (!named && !commit && taken < path.length) throw diverged(path[taken] as string, choices);
    return named ?? commit;
  };
  const steps = await play(replay, choose, true);
  if (taken < path.length && replay.violations.length === 0) throw diverged(path[taken] as string, []);
  return { steps, violations: replay.violations, executions: executionsOf(replay) };
}

/** As JSON, for a report. */
export const executionsOf = ({ log }: Replay): Execution[] => JSON.parse(toJsonText(log));

export function coverageOf(taken: ReadonlySet<string>): Report['coverage'] {
  const of = (machine: typeof runMachine | typeof toolCallMachine) => {
    const ids = transitionsOf(machine).map(({ id }) => id);
    return { taken: ids.filter((id) => taken.has(id)), missed: ids.filter((id) => !taken.has(id)) };
  };
  return { run: of(runMachine), call: of(toolCallMachine) };
}
