import type { RunchartError } from '../../src/base/errors.ts';
import type { RunEvent } from '../../src/define/events.ts';
import type { Bound } from '../../src/runtime/live/workspace.ts';
import type { CallExtras } from './protocol.ts';
import { clipped, shown } from './text.ts';

export const errorText = (error: RunchartError): string => clipped(`${error.code}: ${error.message}`);

interface SeenRequest {
  text: string;
  reasoning: string;
  /** Why each try failed. */
  readonly errors: string[];
  readonly instructions: string;
  readonly tools: Bound['catalog']['declarations'];
}

const ITEM_BYTES = 200;

/** What this process saw of a Run that a journal does not keep: errors in full, progress, and a reply as it streams. */
export class Sighting {
  readonly calls = new Map<string, CallExtras>();
  /** By `Request.nth`. */
  readonly requests = new Map<number, SeenRequest>();
  readonly warnings: string[] = [];
  error: string | undefined;
  /** By the call whose sub-agent makes it. */
  readonly #latest = new Map<string | undefined, SeenRequest>();
  #count = 0;

  /** Gives up what it has, which saves memory. Requests are counted on, unless the journal has begun anew too. */
  forget(countsAfresh: boolean): void {
    this.calls.clear();
    this.requests.clear();
    if (countsAfresh) this.#count = 0;
  }

  /** Both methods return how many bytes more it holds. */
  beginRequest(under: string | undefined, { instructions, catalog }: Bound): number {
    const isNew = this.#latest.get(under)?.instructions !== instructions;
    const request = { text: '', reasoning: '', errors: [], instructions, tools: catalog.declarations };
    this.requests.set(++this.#count, request);
    this.#latest.set(under, request);
    return ITEM_BYTES + (isNew ? instructions.length : 0);
  }

  see(event: RunEvent, under?: string): number {
    const request = this.#latest.get(under);
    switch (event.type) {
      case 'subagent':
        return this.see(event.event, event.callId);
      case 'text-delta':
        if (request) request.text += event.text;
        return 0;
      case 'reasoning-delta':
        if (request) request.reasoning += event.text;
        return 0;
      case 'reply':
      case 'retry':
        if (request) [request.text, request.reasoning] = ['', ''];
        return event.type === 'retry' && request ? this.#add(request.errors, errorText(event.error)) : 0;
      case 'call-progress': {
        const { message, done, total } = event.progress;
        const count = [done, total].filter((number) => number !== undefined).join(' of ');
        return this.#set(event.id, { progress: clipped(`${count} ${message ?? ''}`.trim()) });
      }
      case 'call-retry':
        return this.#set(event.id, { error: errorText(event.error) });
      case 'call-end': {
        const { call, cutFrom } = event;
        const uncut = cutFrom === undefined || call.value === undefined ? undefined : shown(call.value);
        return this.#set(call.id, (call.error || uncut) && { error: call.error && errorText(call.error), uncut });
      }
      case 'warning':
        return this.#add(this.warnings, clipped(event.message));
      case 'finish':
        if (under !== undefined || !event.result.error) return 0;
        this.error = errorText(event.result.error);
        return this.error.length;
      default:
        return 0;
    }
  }

  #add(texts: string[], text: string): number {
    texts.push(text);
    return text.length;
  }

  #set(id: string, extras: CallExtras | '' | undefined): number {
    const bytesOf = (each?: CallExtras): number => (each ? ITEM_BYTES + JSON.stringify(each).length : 0);
    const before = bytesOf(this.calls.get(id));
    if (extras) this.calls.set(id, extras);
    else this.calls.delete(id);
    return bytesOf(this.calls.get(id)) - before;
  }
}
