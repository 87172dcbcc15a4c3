import type { Counterexample } from '../report.ts';
import { breachOf } from './judge.ts';
import { playPath } from './play.ts';
import type { Setting } from './replay.ts';
import type { Execution } from './scenario.ts';
import type { Violation } from './witness.ts';

/** `invariant` is for a path at whose end another invariant is broken too, if only for the moment. */
export const replayLine = (path: readonly string[], invariant?: string): string =>
  `await replay(agent, scenario, ${JSON.stringify(path)}${invariant === undefined ? '' : `, { invariant: ${JSON.stringify(invariant)} }`})`;

/**
 * How many of a path's choices it takes for an invariant to break for good, or `Infinity` if it holds at the end. One
 * that reads the result, or that never held on the way, needs them all.
 */
export async function breaksAfter(setting: Setting, invariant: string, path: readonly string[]): Promise<number> {
  const holds = setting.scenario.invariants?.[invariant];
  let [hasHeld, length] = [false, path.length];
  if (holds === undefined) return length;
  const { violations } = await playPath(setting, path, async (replay, taken) => {
    const breach = await breachOf(replay, holds);
    if (breach === undefined || breach === 'early') [hasHeld, length] = [breach === undefined, path.length];
    else if (hasHeld) length = Math.min(length, taken);
  });
  return violations.some((violation) => violation.invariant === invariant) ? length : Infinity;
}

/**
 * The start of a path, without the choices that can as well come after the break. They are moved and not dropped, so
 * that the whole path still shows the break to be for good.
 */
export async function untilBroken(
  setting: Setting,
  invariant: string,
  whole: readonly string[],
  breaksAt: number,
): Promise<readonly string[]> {
  let [path, length] = [whole, Math.min(breaksAt, whole.length)];
  for (
    let index = length - 2;
    index >= 0 && setting.scenario.invariants?.[invariant];
    index = Math.min(index, length - 1) - 1
  ) {
    const moved = path.toSpliced(length, 0, path[index] as string).toSpliced(index, 1);
    // Most choices cannot be put off, and then the path does not play.
    const shorter = await breaksAfter(setting, invariant, moved).catch(() => Infinity);
    if (shorter < length) [path, length] = [moved, shorter];
  }
  return path.slice(0, length);
}

/** Such as `refund {"amount":101}, approved by a person`. */
export function describeExecution({ tool, step, args, approvedBy, thread }: Execution, hasThreads = false): string {
  const approval = approvedBy.length > 0 ? `approved by ${approvedBy.join(' and ')}` : 'with no approval';
  return `${hasThreads ? `Thread ${thread + 1}: ` : ''}${step ? `the step '${step}' of ${tool}` : `${tool} ${JSON.stringify(args)}, ${approval}`}`;
}

export async function counterexampleOf(
  setting: Setting,
  violation: Violation,
  path: readonly string[],
): Promise<Counterexample> {
  const { steps, executions, violations } = await playPath(setting, path);
  const hasThreads = (setting.scenario.threads?.length ?? 1) > 1;
  const seen = violations.find(({ invariant }) => invariant === violation.invariant) ?? violation;
  const message = seen.message.replace('the last step of this path.', () => `this step: ${path.at(-1)}.`);
  return {
    invariant: seen.invariant,
    message,
    path,
    steps,
    executions,
    ran: executions.map((each) => describeExecution(each, hasThreads)),
    replay: violation.isOfSearch
      ? 'await explore(agent, scenario)'
      : replayLine(path, violations[0] === seen ? undefined : seen.invariant),
  };
}

export function errorOf(counterexample: Counterexample): Error {
  const { invariant, message, path, ran, replay } = counterexample;
  const list = (lines: readonly string[]): string => lines.map((line, index) => `\n  ${index + 1}. ${line}`).join('');
  const text = `"${invariant}" fails. ${message}${list(path)}\n${ran.length > 0 ? `What ran:${list(ran)}` : 'Nothing ran.'}\nTo play it again: ${replay}`;
  // Not enumerable, since a test runner would print all its transitions.
  return Object.defineProperty(Object.assign(new Error(text), { name: 'InvariantError' }), 'counterexample', {
    value: counterexample,
  });
}
