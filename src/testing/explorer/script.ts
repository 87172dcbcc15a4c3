import { RunchartError } from '../../base/errors.ts';
import { canonical, type JsonObject } from '../../base/json.ts';
import { CALL_TOOL } from '../../builtin/call-tool.ts';
import { SEARCH_TOOL } from '../../builtin/tool-search.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import { validatorOf } from '../../define/schema.ts';
import type { Tool } from '../../define/tool.ts';
import type { CallSettings } from '../../model/spec.ts';
import type { LiveRun } from '../../runtime/live/live.ts';
import { isLocalCall } from '../../thread/messages.ts';
import { recordAt } from '../../thread/thread.ts';
import { exampleOf, rangeOf, resolve } from '../example.ts';
import type { Reply } from '../function-model.ts';
import { type Generated, isGenerated, type WalkScenario } from './scenario.ts';

/** How possibilities that are not listed are made: at the edges of a schema, or at random in a walk. */
export interface Source {
  draw<Value>(arbitrary: Generated<Value>): Value;
  argumentsFor(schema: JsonObject): readonly unknown[];
  /** How many steps of a derived scenario may choose calls freely. */
  readonly freeSteps: number;
}

/** Far enough from zero to be past any threshold, for a number that the schema leaves open. */
const LARGE = 1_000_000;

/** A small example, and the same with every number at its greatest. */
function edgeArguments(schema: JsonObject): unknown[] {
  const small = exampleOf(schema) as JsonObject;
  const large = { ...small };
  for (const [key, property] of Object.entries((resolve(schema, schema).properties ?? {}) as JsonObject)) {
    const own = resolve(property, schema);
    if (typeof small[key] === 'number' && !own.enum && own.const === undefined)
      large[key] = Math.min(rangeOf(own)[1], LARGE);
  }
  return canonical(small) === canonical(large) ? [small] : [small, large];
}

export const EDGES: Source = { draw: () => undefined as never, argumentsFor: edgeArguments, freeSteps: 1 };

/** What the model may say and the tools may return, at each point of a scenario. */
export class Script {
  readonly #scenario: WalkScenario<never>;
  readonly #source: Source;

  constructor(scenario: WalkScenario<never>, source: Source) {
    this.#scenario = scenario;
    this.#source = source;
  }

  #listed<Value>(given: readonly Value[] | Generated<Value>): readonly Value[] {
    return isGenerated(given) ? [this.#source.draw(given as Generated<Value>)] : given;
  }

  replies(run: LiveRun, settings: CallSettings): readonly Reply[] {
    const { replies, subagents } = this.#scenario;
    const steps = run.parent ? subagents?.[recordAt(run.parent).tool]?.replies : replies;
    const earlier = run.workspace.transcript.messages.filter(({ role }) => role === 'assistant');
    const given = steps?.[Math.min(earlier.length, steps.length - 1)];
    if (given) return this.#listed(given);

    // Any one tool; then the answer, or the same call again, as a model does when it doubts a result.
    const tools = [...(settings.tools ?? []), ...run.workspace.bound.catalog.deferred].filter(
      (tool) => tool.type === 'function',
    );
    const schema = tools.find(({ name }) => name === OUTPUT_TOOL)?.inputSchema ?? settings.responseFormat?.schema;
    const options: Reply[] = [schema ? { output: exampleOf(schema) } : 'Done.'];
    const { freeSteps } = this.#source;
    for (const { name, inputSchema } of earlier.length < freeSteps ? tools : []) {
      if (name === OUTPUT_TOOL || name === CALL_TOOL) continue;
      for (const args of this.#source.argumentsFor(inputSchema)) options.push({ calls: [{ tool: name, args }] });
    }
    const last = [...(earlier.at(-1)?.content ?? [])].find(isLocalCall);
    if (last && earlier.length <= freeSteps) options.push({ calls: [{ tool: last.toolName, args: last.input }] });
    return options;
  }

  isReal(tool: string): boolean {
    const given = this.#scenario.results?.[tool];
    return given === 'real' || (given === undefined && tool === SEARCH_TOOL);
  }

  #given(tool: string): readonly unknown[] | Generated<unknown> | 'real' | undefined {
    const { results = {}, replies } = this.#scenario;
    if (Object.hasOwn(results, tool)) return results[tool];
    if (replies === undefined) return undefined;
    throw new RunchartError(
      'invalid_input',
      `The scenario reaches the tool '${tool}', which is missing from scenario.results. List what it may return, or give 'real'.`,
    );
  }

  results(tool: string): readonly unknown[] {
    const given = this.#given(tool);
    return given === undefined || given === 'real' ? [{ ok: true }] : this.#listed(given);
  }

  clientResults(name: string, tool: Tool | undefined, { choices, multiple }: JsonObject): readonly unknown[] {
    const given = this.#given(name);
    if (given === 'real') {
      throw new RunchartError(
        'invalid_input',
        `scenario.results.${name} cannot be 'real': a client tool has no body. List its results.`,
      );
    }
    if (given) return this.#listed(given);
    const output = tool && Reflect.get(tool, 'output');
    if (output) return [exampleOf(validatorOf(output, `The output of tool '${name}'`).jsonSchema)];
    return [Array.isArray(choices) ? (multiple ? choices.slice(0, 1) : choices[0]) : 'a'];
  }
}
