import type { BrowserCall, BrowserReply } from './body.ts';
import type { Connection } from './connection.ts';
import type { CallPart, ContentPart, Step } from './parts.ts';

type Known = Pick<BrowserCall, 'state' | 'providerExecuted' | 'approval'>;

/** Whether a browser that has `known` of a call lacks nothing of `part`. */
function isUpToDate(known: Known, part: CallPart): boolean {
  if (part.providerExecuted !== (known.providerExecuted === true)) return false;
  // The browser that was handed a call keeps it as it is.
  if (part.state === 'input-streaming') return true;
  // A call that waits again does so under a new id.
  return part.state === known.state && (part.state !== 'approval-requested' || part.approval.id === known.approval?.id);
}

/**
 * Writes one assistant message as chunks of the AI SDK's UI message stream. It knows what the browser has of that
 * message, and sends only what is new.
 */
export class Writer {
  readonly #connection: Connection;
  readonly #calls: Map<string, Known>;
  #steps: number;
  /** A step starts with its first part, so that one that fails or stays empty is not counted. */
  #step: 'none' | 'due' | 'open' = 'none';
  #block: { readonly type: 'text' | 'reasoning'; readonly id: string } | undefined;
  #blocks = 0;

  /** `reply` is the message that the browser goes on with, or the id for a new one. */
  constructor(connection: Connection, reply: BrowserReply | string) {
    const known = typeof reply === 'string' ? undefined : reply;
    this.#connection = connection;
    this.#calls = new Map(known?.calls.map((call) => [call.toolCallId, call]));
    this.#steps = known?.steps ?? 0;
    connection.send({ type: 'start', messageId: known?.id ?? reply });
  }

  has(toolCallId: string): boolean {
    return this.#calls.has(toolCallId);
  }

  /** Brings the browser up to a stored message. Of a step that it has, only the calls can have changed. */
  catchUp(steps: readonly Step[]): void {
    for (const [index, step] of steps.entries()) {
      const isNew = index >= this.#steps;
      if (isNew) this.nextStep();
      for (const part of step) {
        if ('toolCallId' in part) this.call(part);
        else if (isNew) this.content(part);
      }
    }
  }

  nextStep(): void {
    this.#endStep();
    this.#step = 'due';
  }

  delta(type: 'text' | 'reasoning', delta: string): void {
    if (this.#block?.type !== type) {
      this.add({ type: `${type}-start`, id: String(++this.#blocks) });
      this.#block = { type, id: String(this.#blocks) };
    }
    this.#connection.send({ type: `${type}-delta`, id: this.#block.id, delta });
  }

  content(part: ContentPart): void {
    if (part.type === 'file') this.add(part);
    else {
      this.delta(part.type, part.text);
      this.endBlock();
    }
  }

  call(part: CallPart): void {
    const { toolCallId, input, providerExecuted, callProviderMetadata: providerMetadata } = part;
    const toolName = part.type.slice('tool-'.length);
    const known = this.#calls.get(toolCallId);
    if (known && isUpToDate(known, part)) return;
    this.#calls.set(toolCallId, part);
    const send = (type: string, fields?: object): void => this.#connection.send({ type, toolCallId, ...fields });
    if (part.state === 'input-streaming') {
      this.add({ type: 'tool-input-start', toolCallId, toolName, providerExecuted });
      send('tool-input-delta', { inputTextDelta: JSON.stringify(input) });
      return;
    }
    // The browser may have answered a call that was then denied. Only this chunk takes such a call back from it.
    if (!known || !part.state.startsWith('output') || (part.state === 'output-denied' && !known.providerExecuted))
      this.add({ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted, providerMetadata });
    if (part.state === 'approval-requested')
      send('tool-approval-request', { approvalId: part.approval.id, approvalDescriptor: part.approval.descriptor });
    else if (part.state === 'output-available')
      send('tool-output-available', { output: part.output, providerExecuted });
    else if (part.state === 'output-error') send('tool-output-error', { errorText: part.errorText, providerExecuted });
    else if (part.state === 'output-denied') send('tool-output-denied');
  }

  /** Sends a chunk that begins a part. */
  add(chunk: object): void {
    this.endBlock();
    if (this.#step === 'due') {
      this.#connection.send({ type: 'start-step' });
      this.#step = 'open';
      this.#steps++;
    }
    this.#connection.send(chunk);
  }

  endBlock(): void {
    if (this.#block) this.#connection.send({ type: `${this.#block.type}-end`, id: this.#block.id });
    this.#block = undefined;
  }

  /** Takes back what the step has so far. A client that cannot do that gets a part that says where to cut. */
  resetStep(canReset: boolean): void {
    if (this.#step === 'open') this.add(canReset ? { type: 'reset-step' } : { type: 'data-retry', data: {} });
  }

  end(last: { type: 'finish'; finishReason: string } | { type: 'abort' } | { type: 'error'; errorText: string }): void {
    this.#endStep();
    this.#connection.send(last);
    this.#connection.end();
  }

  #endStep(): void {
    this.endBlock();
    if (this.#step === 'open') this.#connection.send({ type: 'finish-step' });
    this.#step = 'none';
  }
}
