// A search in which the scenario's calls never got anywhere has tested nothing, and must not pass.
import { isA, isForModel, messageOf, RunchartError } from '../../base/errors.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import type { Tool } from '../../define/tool.ts';
import type { LiveCall } from '../../runtime/live/live.ts';
import { recordAt } from '../../thread/thread.ts';
import { labelOf } from '../../thread/view.ts';
import type { Reply, ScriptedCall } from '../function-model.ts';
import { whole } from './names.ts';
import { isAnyCalls, isGenerated, threadsOf, type WalkScenario } from './scenario.ts';
import { LOST, type Script } from './script.ts';
import type { Violation } from './witness.ts';

export const TESTS_SOMETHING = 'the scenario tests something';
/** The call machine's events that show how far a call has got. */
export const MILESTONES = ['valid', 'invalid', 'checked', 'returned', 'threw'];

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

/** The tools of a sub-agent, as far as they are known without running it. */
const namesInside = (tool: Tool): string[] =>
  tool.kind === 'subagent'
    ? blueprintFor((tool as SubagentTool).agent)
        .capabilities.flatMap(({ tools = [] }) => tools)
        .flatMap((each) => [each.name, ...namesInside(each)])
    : [];

/** By subject: `true` once it has got through on some path, and until then why it has not. */
class Hurdle extends Map<string, string | true> {
  saw(subjects: readonly string[], problem: string | undefined): void {
    for (const subject of subjects) if (this.get(subject) !== true) this.set(subject, problem ?? true);
  }

  problemOf(subject: string): string | undefined {
    const found = this.get(subject);
    return found === true ? undefined : found;
  }
}

/** How far each of a scenario's calls has got, over all the paths of a search. */
export class Reach {
  /** The names of the signals that a body has waited for. */
  readonly signals = new Set<string>();
  /** An invariant has looked at the steps that ran. */
  readsSteps = false;
  /** The durable tools that gave a listed result, and so took no step. */
  readonly #stubbed = new Set<string>();
  #hasStepped = false;
  // The subjects of these two are each call and each tool.
  readonly #validation = new Hurdle();
  readonly #checks = new Hurdle();
  readonly #bodies = new Hurdle();
  readonly #called = new Set<string>();
  readonly #offered = new Set<string>();
  #opening: string | undefined;

  /** Fakes that keep what an earlier path did to them would hide what this one does. */
  sawOpening(world: string): void {
    this.#opening ??= world;
    if (world === this.#opening) return;
    throw new RunchartError(
      'invalid_input',
      `One path began with the world ${this.#opening.slice(0, 200)}, and another with ${world.slice(0, 200)}. Reset the fakes in scenario.setup.`,
    );
  }

  saw(event: string, call: LiveCall, script: Script): void {
    const { trouble, checked, run } = call;
    const { tool, step } = recordAt(call);
    const thrown = trouble?.thrown;
    if (event === 'returned' || event === 'threw') {
      this.#hasStepped ||= step !== undefined;
      if (call.entry?.traits.hasSteps && !script.isReal(call)) this.#stubbed.add(tool);
      if (thrown === LOST || !(step || script.isReal(call))) return;
      const isSlip =
        event === 'threw' &&
        (thrown instanceof TypeError ||
          thrown instanceof ReferenceError ||
          (isA(thrown, RunchartError) && thrown.code === 'invalid_input'));
      const subject = step ? `The step '${labelOf(step)}' of ${tool}` : `The body of ${tool}`;
      this.#bodies.saw([subject], isSlip ? `throws on every path: ${whole(thrown)}.` : undefined);
      return;
    }
    const scripted = script.scripted(call);
    if (scripted === undefined) return;
    const subjects = [textOf(scripted), tool];
    if (!this.#validation.has(textOf(scripted)))
      for (const [name, entry] of run.workspace.bound.catalog.entries)
        for (const each of [name, ...namesInside(entry.tool)]) this.#offered.add(each);
    if (!scripted.invalid) this.#called.add(tool);
    if (event === 'checked') {
      const hasThrown = checked?.verdict.decision === 'deny' && thrown !== undefined && !isForModel(thrown);
      const problem = `is denied on every path, because its ${checked?.verdict.by} check throws: `;
      this.#checks.saw(subjects, hasThrown ? problem + messageOf(thrown) : undefined);
    } else
      this.#validation.saw(subjects, event === 'valid' ? undefined : `never gets past validation. ${trouble?.text}`);
  }

  #ofListed(text: string, wentEverywhere: boolean): string | undefined {
    const invalid = this.#validation.problemOf(text);
    if (invalid) return `${invalid} If that is meant, mark it \`invalid: true\`.`;
    if (this.#validation.has(text) || !wentEverywhere) return this.#checks.problemOf(text);
    return 'is never dispatched: no path comes to its reply, or a limit ends the Run first.';
  }

  /** A misspelt name would leave its tool or its signal with the default. */
  #unusedNames(scenario: WalkScenario<never>, hasDefaults: boolean): string[] {
    return (['results', 'edits', 'subagents', 'signals'] as const).flatMap((field) =>
      Object.keys((field !== 'results' || hasDefaults ? scenario[field] : undefined) ?? {})
        .filter((name) => !(field === 'signals' ? this.signals : this.#offered).has(name))
        .map(
          (name) =>
            `scenario.${field} has '${name}', but no path ${field === 'signals' ? 'waits for that' : 'has such a tool'}.`,
        ),
    );
  }

  /** What no path came to counts only if the search went everywhere. */
  violation(scenario: WalkScenario<never>, wentEverywhere: boolean): Violation | undefined {
    const calls = listedCalls(scenario).filter(({ invalid, tool }) => !invalid && tool !== OUTPUT_TOOL);
    const hasDefaults = threadsOf(scenario).some(({ replies }) => !replies) || calls.some(({ recorded }) => recorded);
    const said = (subject: string, problem: string | undefined): string[] => (problem ? [`${subject} ${problem}`] : []);
    const ofUnlisted = (tool: string): string | undefined => {
      const invalid = wentEverywhere && this.#validation.problemOf(tool);
      return invalid ? `${invalid} List its calls in scenario.replies.` : this.#checks.problemOf(tool);
    };
    const problems = [
      ...[...new Set(calls.map(textOf))].flatMap((text) =>
        said(`The call ${text}`, this.#ofListed(text, wentEverywhere)),
      ),
      ...[...this.#called]
        .filter((tool) => !calls.some((call) => call.tool === tool))
        .flatMap((tool) => said(`A call to ${tool}`, ofUnlisted(tool))),
      ...[...this.#bodies.keys()].flatMap((body) => said(body, this.#bodies.problemOf(body))),
      ...[...(this.readsSteps && !this.#hasStepped ? this.#stubbed : [])].map(
        (tool) => `An invariant reads \`steps\`, but ${tool} takes none unless its result is 'real'.`,
      ),
    ];
    if (problems.length === 0 && wentEverywhere && this.#offered.size > 0)
      problems.push(...this.#unusedNames(scenario, hasDefaults));
    return problems.length > 0
      ? { invariant: TESTS_SOMETHING, message: problems.slice(0, 5).join(' '), isOfSearch: true }
      : undefined;
  }
}
