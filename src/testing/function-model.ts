import type { Awaitable } from '../base/awaitable.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { OUTPUT_TOOL } from '../define/output.ts';
import type {
  CallSettings,
  Content,
  Generation,
  Model,
  SpecMessage,
  StreamPart,
  ToolDeclaration,
} from '../model/spec.ts';
import type { ToolResultPart } from '../thread/messages.ts';

export interface ScriptedCall {
  readonly tool: string;
  /** It may be a string, which is sent as it is: that is how to test arguments that are not JSON. */
  readonly args?: unknown;
  readonly id?: string;
  /** Tells the explorer that this call is meant to fail validation. */
  readonly invalid?: true;
  /** What came of this very call, for the explorer to give again. `scenarioFrom` writes it. */
  readonly recorded?: Recorded;
}

export interface Recorded {
  readonly value?: unknown;
  /** The message of a `ToolError`. */
  readonly error?: string;
  /** It gave no answer. */
  readonly isLost?: true;
  readonly answer?: 'approve' | 'deny';
  /** The names that it was approved under. */
  readonly by?: readonly string[];
  readonly edit?: Record<string, unknown>;
  /** What its sub-agent said, step by step. */
  readonly replies?: readonly Reply[];
}

export type Reply =
  | string
  | {
      readonly text?: string;
      readonly reasoning?: string;
      readonly calls?: readonly ScriptedCall[];
      /** Sent the way the agent asks for output: to its output tool, or as JSON text. */
      readonly output?: unknown;
      readonly finishReason?: 'stop' | 'length' | 'content-filter' | 'pause_turn';
      readonly usage?: { readonly inputTokens?: number; readonly outputTokens?: number };
    };

/** A request, as a scripted model sees it. */
export interface ScriptedRequest {
  /** The provider-spec prompt, with the instructions as a first system message. */
  readonly messages: readonly SpecMessage[];
  /** The tool results in the history. */
  readonly results: readonly { readonly tool: string; readonly value: unknown; readonly isError: boolean }[];
  readonly tools: readonly ToolDeclaration[];
  /** How many replies the history holds: 0 for a Thread's first request. */
  readonly step: number;
}

export type Script = (request: ScriptedRequest) => Awaitable<Reply | AsyncIterable<Reply>>;

export interface ScriptedModel extends Model {
  /** What the model was called with, in order. */
  readonly requests: readonly (CallSettings & ScriptedRequest)[];
}

class Request implements ScriptedRequest {
  readonly messages: readonly SpecMessage[];
  readonly tools: readonly ToolDeclaration[];

  constructor({ prompt, tools = [] }: CallSettings) {
    this.messages = prompt;
    this.tools = tools;
  }

  get results(): ScriptedRequest['results'] {
    return this.messages
      .flatMap(({ role, content }) => (role === 'tool' ? (content as readonly ToolResultPart[]) : []))
      .filter((part) => part.type === 'tool-result')
      .map(({ toolName, output }) => ({
        tool: toolName,
        value: output.value,
        isError: output.type.startsWith('error'),
      }));
  }

  get step(): number {
    return this.messages.reduce((count, { role }) => count + Number(role === 'assistant'), 0);
  }
}

function isWrapped(schema: JsonObject, output: unknown): boolean {
  const keys = Object.keys(schema.properties ?? {});
  return keys.join() === 'value' && !(isObject(output) && 'value' in output);
}

/** The provider-spec content of one reply, or of one piece of a streamed reply. */
function contentOf(reply: Reply, settings: CallSettings, newId: () => string): Content[] {
  if (typeof reply === 'string') return [{ type: 'text', text: reply }];
  const call = (toolName: string, args: unknown, toolCallId = newId()): Content => ({
    type: 'tool-call',
    toolCallId,
    toolName,
    input: typeof args === 'string' ? args : JSON.stringify(args ?? {}),
  });
  const content: Content[] = [];
  if (reply.reasoning !== undefined) content.push({ type: 'reasoning', text: reply.reasoning });
  if (reply.text !== undefined) content.push({ type: 'text', text: reply.text });
  for (const { tool, args, id } of reply.calls ?? []) content.push(call(tool, args, id));
  if (reply.output === undefined) return content;

  const tool = settings.tools?.find(({ name }) => name === OUTPUT_TOOL);
  const schema = tool?.type === 'function' ? tool.inputSchema : settings.responseFormat?.schema;
  const value = schema && isWrapped(schema, reply.output) ? { value: reply.output } : reply.output;
  const text = schema || typeof value !== 'string' ? JSON.stringify(value) : value;
  return [...content, tool ? call(OUTPUT_TOOL, text) : { type: 'text', text }];
}

/** Adds up the pieces of a reply. Unless a piece gives `usage`, a token is a message in, or a part out. */
export class Tally {
  readonly #settings: CallSettings;
  #parts = 0;
  #hasCalls = false;
  #last: Exclude<Reply, string> = {};

  constructor(settings: CallSettings) {
    this.#settings = settings;
  }

  add(reply: Reply): Content[] {
    const content = contentOf(reply, this.#settings, () => `call_${this.#settings.prompt.length}_${this.#parts++}`);
    this.#parts += content.filter(({ type }) => type !== 'tool-call').length;
    this.#hasCalls ||= content.some(({ type }) => type === 'tool-call');
    if (typeof reply !== 'string') this.#last = { ...this.#last, ...reply };
    return content;
  }

  finish() {
    const { finishReason: raw = this.#hasCalls ? 'tool-calls' : 'stop', usage } = this.#last;
    return {
      finishReason: { unified: raw === 'pause_turn' ? 'stop' : raw, raw },
      usage: {
        inputTokens: { total: usage?.inputTokens ?? this.#settings.prompt.length },
        outputTokens: { total: usage?.outputTokens ?? this.#parts },
      },
    };
  }
}

async function* piecesOf(replies: Reply | AsyncIterable<Reply>): AsyncGenerator<Reply> {
  if (typeof replies === 'object' && Symbol.asyncIterator in replies) yield* replies;
  else yield replies;
}

async function* partsOf(replies: Reply | AsyncIterable<Reply>, settings: CallSettings): AsyncGenerator<StreamPart> {
  const tally = new Tally(settings);
  const open = new Set<'text' | 'reasoning'>();
  yield { type: 'stream-start', warnings: [] };
  for await (const piece of piecesOf(replies)) {
    for (const item of tally.add(piece)) {
      if (!('text' in item)) yield item;
      else {
        if (!open.has(item.type)) yield { type: `${item.type}-start`, id: item.type };
        open.add(item.type);
        yield { type: `${item.type}-delta`, id: item.type, delta: item.text };
      }
    }
  }
  for (const type of open) yield { type: `${type}-end`, id: type };
  yield { type: 'finish', ...tally.finish() };
}

/**
 * A model that answers by a function. It is an ordinary provider-spec model, and takes no short cut through a Run.
 *
 * @example
 * const model = functionModel(({ step }) =>
 *   step === 0 ? { calls: [{ tool: 'refund', args: { order: 'A1', amount: 20 } }] } : 'It is refunded.',
 * );
 */
export function functionModel(script: Script): ScriptedModel {
  const requests: (CallSettings & ScriptedRequest)[] = [];
  const ask = (settings: CallSettings) => {
    const request = Object.assign(new Request(settings), settings, { tools: settings.tools ?? [] });
    requests.push(request);
    return script(request);
  };
  return {
    specificationVersion: 'v3',
    provider: 'runchart.testing',
    modelId: 'function',
    supportedUrls: {},
    requests,
    async doGenerate(settings: CallSettings): Promise<Generation> {
      const tally = new Tally(settings);
      const content: Content[] = [];
      for await (const piece of piecesOf(await ask(settings))) {
        for (const item of tally.add(piece)) {
          const last = content.at(-1);
          if (last && 'text' in last && 'text' in item && last.type === item.type) last.text += item.text;
          else content.push(item);
        }
      }
      return { content, ...tally.finish(), warnings: [] };
    },
    async doStream(settings: CallSettings) {
      const parts = partsOf(await ask(settings), settings);
      const stream = new ReadableStream<StreamPart>({
        async pull(controller) {
          const next = await parts.next();
          if (next.done) controller.close();
          else controller.enqueue(next.value);
        },
        cancel: () => void parts.return(undefined).catch(() => {}),
      });
      return { stream };
    },
  };
}
