// A search in which the scenario's calls never got anywhere has tested nothing, and must not pass.
import { isForModel, messageOf } from '../../base/errors.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import type { LiveCall } from '../../runtime/live/live.ts';
import type { Reply, ScriptedCall } from '../function-model.ts';
import { whole } from './names.ts';
import { isAnyCalls, isGenerated, threadsOf, type WalkScenario } from './scenario.ts';
import type { Violation } from './witness.ts';

export const TESTS_SOMETHING = 'the scenario tests something';

const textOf = ({ tool, args }: ScriptedCall): string => `${tool} ${whole(args ?? {})}`;

function listedCalls(scenario: WalkScenario<never>): ScriptedCall[] {
  const scripts = [...threadsOf(scenario), ...Object.values(scenario.subagents ?? {})];
  return scripts.flatMap(({ replies = [] }) =>
    isAnyCalls(replies)
      ? replies.calls
      : replies
          .flatMap((step) => (isGenerated(step) ? [] : (step as readonly Reply[])))
          .flatMap((reply) => (typeof reply === 'object' && reply.calls) || []),
  );
}

/** How far each of a scenario's calls has got, over all the paths of a search. */
export class Reach {
  readonly #checked = new Set<string>();
  readonly #valid = new Set<string>();
  readonly #problems = new Map<string, string>();

  saw(event: string, scripted: ScriptedCall, { trouble, checked }: LiveCall): void {
    const text = textOf(scripted);
    const thrown = checked?.verdict.decision === 'deny' ? trouble?.thrown : undefined;
    if (event === 'valid') this.#valid.add(text);
    else if (event === 'invalid' && !this.#valid.has(text))
      this.#problems.set(
        text,
        `never gets past validation. ${trouble?.text} If that is meant, mark it \`invalid: true\`.`,
      );
    else if (event !== 'checked') return;
    else if (thrown === undefined || isForModel(thrown)) this.#checked.add(text);
    else
      this.#problems.set(
        text,
        `is denied on every path, because its ${checked?.verdict.by} check throws: ${messageOf(thrown)}`,
      );
  }

  /** A call that no path came to counts only if the search went everywhere. */
  violation(scenario: WalkScenario<never>, wentEverywhere: boolean): Violation | undefined {
    const calls = listedCalls(scenario).filter(({ invalid, tool }) => !invalid && tool !== OUTPUT_TOOL);
    const problems = [...new Set(calls.map(textOf))].flatMap((text) => {
      const unreached =
        wentEverywhere &&
        !this.#valid.has(text) &&
        'is never dispatched: no path comes to its reply, or a limit ends the Run first.';
      const problem = !this.#checked.has(text) && (this.#problems.get(text) ?? unreached);
      return problem ? `The call ${text} ${problem}` : [];
    });
    return problems.length > 0
      ? { invariant: TESTS_SOMETHING, message: problems.slice(0, 5).join(' '), isOfSearch: true }
      : undefined;
  }
}
