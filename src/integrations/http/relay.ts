import { asJson } from '../../base/json.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Pending } from '../../thread/view.ts';
import { type Change, Reply } from './reply.ts';
import {
  asEnded,
  asRunning,
  asSettled,
  asWaiting,
  type Call,
  callsOf,
  contentOf,
  foremost,
  type KnownCall,
  type Part,
  type Turn,
} from './turns.ts';

/** Turns the events of a live Run into changes to its turn. Only what is named here reaches a browser. */
export class Relay {
  readonly reply: Reply;
  readonly #turns: readonly Turn[];
  readonly #onChange: (change: Change) => void;
  /** By runchart's ids. A sub-agent's call is here before it is shown. */
  readonly #calls = new Map<string, KnownCall>();
  readonly #unattended = new Set<string>();
  /** By the id of the call, and then by its own again or that of a step. */
  readonly #waits = new Map<string, Map<string, Pending>>();
  #usedIds: Set<string> | undefined;
  /** The step of the turn that the model is writing, or wrote last. */
  #step = 0;
  /** The Run's own number for it. A step has several requests when one is sent again, or a hook replaces its reply. */
  #request: number | undefined;

  /** `turns` is the chat as the Run found it, with the Run's own turn last. */
  constructor(turns: readonly Turn[], onChange: (change: Change) => void) {
    this.reply = new Reply(turns.at(-1)?.steps);
    this.#turns = turns;
    this.#onChange = onChange;
    for (const call of callsOf(turns.slice(-1))) {
      if (call.id === undefined) continue;
      this.#calls.set(call.id, call);
      if (call.status === 'waiting' && call.isUnattended) this.#unattended.add(call.id);
    }
  }

  take(event: RunEvent): void {
    const step = this.#step;
    if (event.type === 'text-delta') this.#change({ type: 'text', step, text: event.text });
    else if (event.type === 'reasoning-delta') this.#change({ type: 'reasoning', step, text: event.text });
    else if (event.type === 'call-delta') {
      const { toolCallId, tool, text } = event;
      if (this.#isFree(toolCallId)) this.#change({ type: 'arguments', step, toolCallId, tool, text });
    } else if (event.type === 'output-delta') this.#change({ type: 'output', step, partial: asJson(event.partial) });
    else if (event.type === 'request') {
      if (event.step !== this.#request) this.#step = this.reply.steps.length;
      this.#request = event.step;
    } else if (event.type === 'retry') this.#setStep([]);
    else if (event.type === 'reply') this.#replied(event);
    else this.#callEvent(event, false);
  }

  #change(change: Change): void {
    this.reply.apply(change);
    this.#onChange(change);
  }

  #setStep(parts: readonly Part[]): void {
    for (const change of [...this.reply.changesIn(this.#step, parts)]) this.#change(change);
  }

  /** Some providers number their calls afresh in each reply. Such a call gets another id once it is whole. */
  #isFree(toolCallId: string): boolean {
    this.#usedIds ??= new Set(callsOf(this.#turns).map((call) => call.toolCallId));
    return !this.#usedIds.has(toolCallId) && this.reply.find(toolCallId)?.type !== 'call';
  }

  #replied({ content, sources }: Extract<RunEvent, { type: 'reply' }>): void {
    const parts = content.flatMap((part): Part | [] => {
      if (part.type !== 'tool-call') return contentOf(part) ?? [];
      const { toolCallId, toolName: tool, input, providerExecuted: isProvided } = part;
      return asRunning({ toolCallId, tool, input, isProvided });
    });
    for (const [index, { url = '', title }] of (parts.length > 0 ? sources : []).entries()) {
      if (/^https?:\/\//i.test(url)) parts.push({ type: 'source-url', sourceId: `${this.#step}-${index}`, url, title });
    }
    this.#setStep(parts);
    for (const part of content) {
      const call = part.type === 'tool-result' && this.reply.find(part.toolCallId);
      if (call && call.type === 'call') this.#show(asEnded(call, 'ok', part.output));
    }
  }

  #show(call: Call): void {
    this.#change({ ...call, step: this.reply.find(call.toolCallId)?.step ?? this.reply.steps.length - 1 });
  }

  /** A call that the turn does not have belongs to an earlier one, which its stream cannot change. */
  #shown(id: string): (Call & { readonly step: number }) | undefined {
    const call = this.#calls.get(id);
    const shown = call && this.reply.find(call.toolCallId);
    return shown?.type === 'call' ? { ...shown, id } : undefined;
  }

  #callEvent(event: RunEvent, isNested: boolean): void {
    if (event.type === 'subagent') {
      if (isNested || this.#shown(event.callId)) this.#callEvent(event.event, true);
    } else if (event.type === 'call-start') {
      const { id, toolCallId, tool, args } = event;
      this.#calls.set(id, { type: 'call', id, toolCallId: isNested ? id : toolCallId, tool, input: args });
    } else if (event.type === 'call-checked') {
      this.#unattended[event.verdict.by === 'unattended' ? 'add' : 'delete'](event.id);
      this.#setWait(event.id, event.id, undefined, isNested);
    } else if (event.type === 'call-executing') this.#setWait(event.id, event.id, undefined, isNested);
    else if (event.type === 'call-step') this.#setWait(event.id, event.step.id, event.step.pending, isNested);
    else if (event.type === 'call-waiting') {
      const { kind, name, id, callId = id } = event.pending;
      // A client call is not handed over here, but once the store has it. A wait with a name comes as a step too.
      if (kind !== 'client' && name === undefined) this.#setWait(callId, callId, event.pending, isNested);
    } else if (event.type === 'call-progress') {
      const { toolCallId, step = 0 } = this.#shown(event.id) ?? {};
      if (toolCallId) this.#change({ type: 'progress', step, toolCallId, progress: asJson(event.progress) });
    } else if (event.type === 'call-end') {
      const { id, outcome } = event.call;
      const call = this.#shown(id);
      this.#waits.delete(id);
      // An approved call of the provider's own goes on until a later reply has its result.
      if (call)
        this.#show(call.isProvided && outcome === 'ok' ? asRunning(call) : asEnded(call, outcome, event.output));
    } else if (event.type === 'answer') {
      const call = this.#shown(event.answer.id);
      if (call?.status === 'unknown') this.#show(asSettled(call, event.answer.type === 'resolve'));
    }
  }

  /** Notes that a call's own wait, or that of one of its steps, has begun or ended. */
  #setWait(id: string, key: string, pending: Pending | undefined, isNested: boolean): void {
    const waits = this.#waits.get(id) ?? new Map<string, Pending>();
    this.#waits.set(id, waits);
    if (pending) waits.set(key, pending);
    else waits.delete(key);
    const [shown, wait] = [this.#shown(id), foremost([...waits.values()])];
    const call = shown ?? (isNested ? this.#calls.get(id) : undefined);
    if (call && wait) this.#show(asWaiting(call, wait, this.#unattended.has(id)));
    else if (shown && shown.status !== 'running') this.#show(asRunning(shown));
  }
}
