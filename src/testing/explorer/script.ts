import { RunchartError, ToolError } from '../../base/errors.ts';
import { canonical, type JsonObject } from '../../base/json.ts';
import { CALL_TOOL } from '../../builtin/call-tool.ts';
import { SEARCH_TOOL } from '../../builtin/tool-search.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import { validatorOf } from '../../define/schema.ts';
import type { Tool } from '../../define/tool.ts';
import type { CallSettings } from '../../model/spec.ts';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import { isLocalCall, type Message } from '../../thread/messages.ts';
import { type CallRef, recordAt, type Transcript } from '../../thread/thread.ts';
import { exampleOf, rangeOf, resolve } from '../example.ts';
import type { Reply, ScriptedCall } from '../function-model.ts';
import {
  type AnyCalls,
  type AnyThread,
  type Generated,
  isAnyCalls,
  isGenerated,
  type WalkScenario,
} from './scenario.ts';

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

const sequences = new WeakMap<AnyCalls, Reply[]>();

/** Every list of one to `parallel` of the calls. */
function repliesOf(any: AnyCalls): Reply[] {
  let longest: ScriptedCall[][] = [[]];
  const replies = sequences.get(any) ?? [];
  for (let length = sequences.has(any) ? Infinity : 1; length <= any.parallel; length++) {
    longest = longest.flatMap((start) => any.calls.map((call) => [...start, call]));
    for (const calls of longest) replies.push({ calls });
  }
  sequences.set(any, replies);
  return replies;
}

const countReplies = (messages: readonly Message[] = []): number =>
  messages.filter(({ role }) => role === 'assistant').length;

const placeOf = ({ parent }: Transcript, message: number): string => `${parent ? recordAt(parent).id : ''} ${message}`;

export const LOST = new Error('The connection was lost.');

/** What the model may say and the tools may return, at each point of one Thread of a scenario. */
export class Script {
  readonly #scenario: WalkScenario<never>;
  readonly #thread: AnyThread;
  readonly #source: Source;
  /** The calls of each reply that has been given, by where that is in history. */
  readonly #said = new Map<string, readonly ScriptedCall[]>();
  #latest: readonly ScriptedCall[] = [];

  constructor(scenario: WalkScenario<never>, thread: AnyThread, source: Source) {
    this.#scenario = scenario;
    this.#thread = thread;
    this.#source = source;
  }

  #listed<Value>(given: readonly Value[] | Generated<Value>): readonly Value[] {
    return isGenerated(given) ? [this.#source.draw(given as Generated<Value>)] : given;
  }

  noteReply({ workspace: { transcript } }: LiveRun, reply: Reply): void {
    this.#latest = (typeof reply === 'object' && reply.calls?.filter(({ tool }) => tool !== OUTPUT_TOOL)) || [];
    this.#said.set(placeOf(transcript, transcript.messages.length), this.#latest);
  }

  /** The scenario's own object for a call. */
  scripted(ref: CallRef): ScriptedCall | undefined {
    const { transcript, index } = ref;
    const { early, run } = ref as Partial<LiveCall>;
    if (early) return this.#latest[run?.early.indexOf(ref as LiveCall) ?? -1];
    const { message } = recordAt(ref);
    return this.#said.get(placeOf(transcript, message))?.[
      index - transcript.calls.findIndex((each) => each.message === message)
    ];
  }

  replies(run: LiveRun, settings: CallSettings): readonly Reply[] {
    const { parent } = run;
    const steps = parent
      ? (this.#scenario.subagents?.[recordAt(parent).tool]?.replies ??
        this.scripted(parent)?.recorded?.replies?.map((reply) => [reply]))
      : this.#thread.replies;
    const { messages } = run.workspace.transcript;
    const step = countReplies(messages) - (parent ? 0 : countReplies(this.#thread.state?.messages));
    if (steps && !isAnyCalls(steps)) return this.#listed(steps[Math.min(step, steps.length - 1)] ?? []);

    const tools = [...(settings.tools ?? []), ...run.workspace.bound.catalog.deferred].filter(
      (tool) => tool.type === 'function',
    );
    const schema = tools.find(({ name }) => name === OUTPUT_TOOL)?.inputSchema ?? settings.responseFormat?.schema;
    const options: Reply[] = [schema ? { output: exampleOf(schema) } : 'Done.'];
    if (steps) {
      // The answer that ends a turn is not one of its steps.
      const since = run.workspace.transcript.calls.slice(parent ? 0 : this.#thread.state?.calls.length);
      return new Set(since.map(({ message }) => message)).size < steps.steps
        ? options.concat(repliesOf(steps))
        : options;
    }

    // Any one tool; then the answer, or the same call again, as a model does when it doubts a result.
    const { freeSteps } = this.#source;
    for (const { name, inputSchema } of step < freeSteps ? tools : []) {
      if (name === OUTPUT_TOOL || name === CALL_TOOL) continue;
      for (const args of this.#source.argumentsFor(inputSchema)) options.push({ calls: [{ tool: name, args }] });
    }
    const last = [...(messages.findLast(({ role }) => role === 'assistant')?.content ?? [])].find(isLocalCall);
    if (last && step > 0 && step <= freeSteps) options.push({ calls: [{ tool: last.toolName, args: last.input }] });
    return options;
  }

  #resultsOf(tool: string) {
    const { results = {} } = this.#scenario;
    return Object.hasOwn(results, tool) ? results[tool] : undefined;
  }

  isComputed(ref: CallRef): boolean {
    return typeof this.#resultsOf(recordAt(ref).tool) === 'function';
  }

  isReal(ref: CallRef): boolean {
    const { tool } = recordAt(ref);
    const given = this.#resultsOf(tool);
    return (
      given === 'real' ||
      (given === undefined && (tool === SEARCH_TOOL || this.scripted(ref)?.recorded?.replies !== undefined))
    );
  }

  /** `undefined` if anything plausible will do. */
  #given(ref: CallRef, args: unknown): readonly unknown[] | undefined {
    const { tool } = recordAt(ref);
    const given = this.#resultsOf(tool);
    if (given === 'real')
      throw new RunchartError(
        'invalid_input',
        `scenario.results.${tool} cannot be 'real': a client tool has no body. List its results.`,
      );
    if (typeof given === 'function') {
      const values = given(args as Record<string, unknown>);
      if (Array.isArray(values) && values.length > 0) return values;
      throw new RunchartError(
        'invalid_input',
        `scenario.results.${tool}() must give a list that is not empty, such as [value].`,
      );
    }
    if (given) return this.#listed(given);
    const { recorded } = this.scripted(ref) ?? {};
    if (recorded?.isLost) return [LOST];
    if (recorded?.error !== undefined) return [new ToolError(recorded.error)];
    if (recorded || this.#thread.replies === undefined)
      return recorded && 'value' in recorded ? [recorded.value] : undefined;
    throw new RunchartError(
      'invalid_input',
      `The scenario reaches the tool '${tool}', which is missing from scenario.results. List what it may return, or give 'real'.`,
    );
  }

  results(call: LiveCall): readonly unknown[] {
    return this.#given(call, call.args) ?? [{ ok: true }];
  }

  clientResults(ref: CallRef, tool: Tool | undefined, args: JsonObject): readonly unknown[] {
    const given = this.#given(ref, args);
    if (given) return given;
    const output = tool && Reflect.get(tool, 'output');
    if (output) return [exampleOf(validatorOf(output, `The output of tool '${tool.name}'`).jsonSchema)];
    const { choices, multiple } = args;
    return [Array.isArray(choices) ? (multiple ? choices.slice(0, 1) : choices[0]) : 'a'];
  }
}
