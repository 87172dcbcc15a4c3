import type { RunEvent } from '../../define/events.ts';
import type { AssistantPart } from '../../thread/messages.ts';
import type { CallView, Pending } from '../../thread/view.ts';
import { contentPart, endedPart, runningPart, type ShownCall, waitingPart } from './parts.ts';
import type { Writer } from './writer.ts';

export interface Setting {
  readonly canReset: boolean;
  /** The calls that the message had before this Run. */
  readonly earlier: readonly CallView[];
  canAnswer(pending: Pending): Promise<boolean>;
}

/** Turns the events of a live Run into chunks. Only what is named here reaches the browser. */
export class Relay {
  readonly #writer: Writer;
  readonly #setting: Setting;
  /** By the id of the call. */
  readonly #calls = new Map<string, ShownCall>();
  /** The calls that the provider runs, by its ids. */
  readonly #provided = new Map<string, ShownCall>();
  /** A step has several requests when one is sent again, or a hook replaces its reply. */
  #step: number | undefined;

  constructor(writer: Writer, setting: Setting) {
    this.#writer = writer;
    this.#setting = setting;
    for (const { providerExecuted, toolCallId, tool, written } of setting.earlier) {
      if (providerExecuted) this.#provided.set(toolCallId, { toolCallId, toolName: tool, input: written });
    }
  }

  take(event: RunEvent): Promise<void> | void {
    const writer = this.#writer;
    switch (event.type) {
      case 'text-delta':
        return writer.delta('text', event.text);
      case 'reasoning-delta':
        return writer.delta('reasoning', event.text);
      case 'request':
        if (event.step !== this.#step) writer.nextStep();
        this.#step = event.step;
        return;
      case 'retry':
        return writer.resetStep(this.#setting.canReset);
      case 'reply':
        writer.endBlock();
        for (const part of event.content) this.#replied(part);
        for (const [index, { url, title }] of event.sources.entries()) {
          if (/^https?:\/\//i.test(url ?? ''))
            writer.add({ type: 'source-url', sourceId: `${event.step}-${index}`, url, title });
        }
        return;
      default:
        return this.#callEvent(event, false);
    }
  }

  #replied(part: AssistantPart): void {
    if (part.type === 'tool-call') {
      if (part.providerExecuted) this.#provided.set(part.toolCallId, part);
      this.#writer.call(runningPart(part));
    } else if (part.type === 'tool-result') {
      const call = this.#provided.get(part.toolCallId);
      if (call) this.#writer.call(endedPart(call, part.output));
    } else if (part.type === 'file') {
      const file = contentPart(part);
      if (file) this.#writer.content(file);
    }
  }

  /** A call that the message does not have belongs to an earlier message, which this stream cannot change. */
  #callEvent(event: RunEvent, isNested: boolean): Promise<void> | void {
    if (event.type === 'subagent') {
      if (isNested || this.#shown(event.callId)) return this.#callEvent(event.event, true);
    } else if (event.type === 'call-start') {
      const { id, toolCallId, tool, args } = event;
      this.#calls.set(id, { toolCallId: isNested ? id : toolCallId, toolName: tool, input: args });
    } else if (event.type === 'call-waiting' && event.pending.kind === 'approval') {
      // A client call is not handed over here, but once the store has it.
      const id = event.pending.callId ?? event.pending.id;
      const call = isNested ? this.#calls.get(id) : this.#shown(id);
      if (call) return this.#waiting(call, event.pending);
    } else if (event.type === 'call-end') {
      const { id, outcome } = event.call;
      const call = this.#shown(id);
      // An approved call of the provider's own goes on until a later reply has its result.
      if (!call || (outcome === 'ok' && this.#provided.has(call.toolCallId))) return;
      this.#writer.call(endedPart(call, event.output, outcome === 'denied' ? id : undefined));
    }
  }

  #shown(id: string): ShownCall | undefined {
    const call = this.#calls.get(id);
    return call && this.#writer.has(call.toolCallId) ? call : undefined;
  }

  async #waiting(call: ShownCall, pending: Pending): Promise<void> {
    this.#writer.call(waitingPart(call, pending, await this.#setting.canAnswer(pending)));
  }
}
