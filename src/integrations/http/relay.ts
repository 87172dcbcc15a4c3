import type { RunEvent } from '../../define/events.ts';
import type { AssistantPart } from '../../thread/messages.ts';
import type { Pending } from '../../thread/thread.ts';
import { contentPart, endedPart, runningPart, type ShownCall, waitingPart } from './parts.ts';
import type { Writer } from './writer.ts';

export interface Setting {
  readonly canReset: boolean;
  /** The calls that only pass an approval on to the provider. Their result comes in a later reply. */
  readonly forProvider: ReadonlySet<string>;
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

  constructor(writer: Writer, setting: Setting) {
    this.#writer = writer;
    this.#setting = setting;
  }

  take(event: RunEvent): Promise<void> | void {
    const writer = this.#writer;
    switch (event.type) {
      case 'text-delta':
        return writer.delta('text', event.text);
      case 'reasoning-delta':
        return writer.delta('reasoning', event.text);
      case 'request':
        return event.attempt === 1 ? writer.nextStep() : undefined;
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
    } else if (event.type === 'call-waiting') {
      const call = isNested ? this.#calls.get(event.pending.id) : this.#shown(event.pending.id);
      if (call) return this.#waiting(call, event.pending);
    } else if (event.type === 'call-end') {
      const call = this.#shown(event.call.id);
      const goesOn = event.call.outcome === 'ok' && this.#setting.forProvider.has(event.call.id);
      if (call && !goesOn) this.#writer.call(endedPart(call, event.output, event.call));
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
