import { runMachine } from '../../../machines/run.ts';
import { toolCallMachine } from '../../../machines/tool-call.ts';
import { transitionsOf } from '../../../machines/transitions.ts';
import type { PathStep, Report } from '../report.ts';
import { type Choice, COMMIT, choicesOf, step } from './choices.ts';
import type { Replay } from './replay.ts';

/**
 * Plays one path and judges its ending. `choose` returns the next choice, or nothing to stop; the store's commits
 * count as part of the choice before them.
 */
export async function play(
  replay: Replay,
  choose: (choices: readonly Choice[]) => Choice | undefined,
): Promise<PathStep[]> {
  const steps: { choice: string; transitions: PathStep['transitions'][number][] }[] = [];
  const opening: PathStep['transitions'][number][] = [];
  try {
    replay.watch();
    await replay.begin();
    for (;;) {
      (steps.at(-1)?.transitions ?? opening).push(...replay.takeTransitions());
      const choices = choicesOf(replay);
      const choice = choices.length > 0 ? choose(choices) : undefined;
      if (choice === undefined) break;
      if (choice.label !== COMMIT) steps.push({ choice: choice.label, transitions: opening.splice(0) });
      await step(replay, choice);
    }
    if (replay.hasEnded) await replay.judge();
    return steps;
  } finally {
    await replay.dispose();
  }
}

export function coverageOf(taken: ReadonlySet<string>): Report['coverage'] {
  const of = (machine: typeof runMachine | typeof toolCallMachine) => {
    const ids = transitionsOf(machine).map(({ id }) => id);
    return { taken: ids.filter((id) => taken.has(id)), missed: ids.filter((id) => !taken.has(id)) };
  };
  return { run: of(runMachine), call: of(toolCallMachine) };
}
