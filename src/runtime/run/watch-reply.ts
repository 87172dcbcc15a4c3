// What is done with the calls of a reply while it still streams: their arguments are shown, and reads are started.
import { isObject } from '../../base/json.ts';
import { MAX_CALLS_PER_STEP } from '../../base/limits.ts';
import type { Content, ToolDeclaration } from '../../model/spec.ts';
import type { CallListener } from '../../model/stream.ts';
import { isBarrier, offerEarly } from '../call/early.ts';
import type { LiveRun } from '../live/live.ts';
import { allowanceOf } from './allowance.ts';

type ToolCall = Extract<Content, { type: 'tool-call' }>;

/** A longer output is parsed again only when it has grown by this share, so that the work grows no faster than it. */
const ALWAYS_PARSED = 4096;
const GROWTH = 1.03;

/** Loaded for the first typed output that streams. */
let parse: ((text: string) => unknown) | undefined;

export class ReplyWatcher implements CallListener {
  readonly #run: LiveRun;
  readonly #tools: readonly ToolDeclaration[];
  readonly #isOver: () => boolean;
  #output = '';
  #outputId: string | undefined;
  #parsedLength = 0;
  /** The calls whose arguments are whole, and how many of them have been looked at. */
  readonly #whole: ToolCall[] = [];
  #next = 0;
  #isBarred = false;
  #isDue = false;
  /** The calls that have begun, in the model's order, until they are whole. */
  #begun: string[] = [];

  constructor(run: LiveRun, tools: readonly ToolDeclaration[], isOver: () => boolean) {
    this.#run = run;
    this.#tools = tools;
    this.#isOver = isOver;
  }

  text(text: string): Promise<void> | undefined {
    return this.#run.setup.blueprint.output?.responseFormat && this.#growOutput(text);
  }

  begin(toolCallId: string): void {
    this.#begun.push(toolCallId);
  }

  grow(toolCallId: string, tool: string, text: string): Promise<void> | undefined {
    const { reporter, setup } = this.#run;
    if (tool === setup.blueprint.outputTool?.name) this.#outputId ??= toolCallId;
    else reporter.emit?.({ type: 'call-delta', toolCallId, tool, text });
    return this.#outputId === toolCallId ? this.#growOutput(text) : undefined;
  }

  /** A reply that has come all at once has finished before the next turn of the event loop, and needs no early start. */
  whole(call: ToolCall): void {
    // One that overtakes an earlier call cannot tell yet whether that one acts.
    const at = this.#begun.indexOf(call.toolCallId);
    this.#isBarred ||= at > 0;
    if (at === 0) this.#begun.shift();
    if (this.#isBarred || call.providerExecuted) return;
    this.#isBarred = isBarrier(this.#run, call);
    if (this.#isBarred) return;
    this.#whole.push(call);
    if (!this.#isDue) setImmediate(() => this.#offer());
    this.#isDue = true;
  }

  #offer(): void {
    const run = this.#run;
    this.#isDue = false;
    // A hook of the host's may be there to change or refuse calls, and has not seen these.
    if (run.workspace.bound.capabilities.some(({ id, wrapRequest }) => wrapRequest && !id.startsWith('runchart:')))
      return;
    const most = Math.min(this.#whole.length, allowanceOf(run).toolCalls, MAX_CALLS_PER_STEP);
    while (this.#next < most && !this.#isOver()) offerEarly(run, this.#whole[this.#next++] as ToolCall, this.#tools);
  }

  #growOutput(text: string): Promise<void> | undefined {
    if (!this.#run.reporter.emit) return undefined;
    this.#output += text;
    if (parse) return void this.#showOutput(parse);
    return import('partial-json').then((loaded) => {
      parse = loaded.parse;
      if (!this.#isOver()) this.#showOutput(parse);
    });
  }

  #showOutput(parse: (text: string) => unknown): void {
    const { reporter, setup } = this.#run;
    const { length } = this.#output;
    if (length > ALWAYS_PARSED && length < this.#parsedLength * GROWTH) return;
    this.#parsedLength = length;
    let value: unknown;
    try {
      value = parse(this.#output);
    } catch {
      return; // Validation will tell the model, if it is still no JSON in the end.
    }
    const partial = setup.blueprint.output?.wrapped ? (isObject(value) ? value.value : undefined) : value;
    if (partial !== undefined) reporter.emit?.({ type: 'output-delta', partial });
  }
}
