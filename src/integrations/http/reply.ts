import type { Json } from '../../base/json.ts';
import type { Arguments, Call, Part, Step, Words } from './turns.ts';

/** One thing that happens to a reply. `Words` and `Arguments` hold only the text that is new. */
export type Change = { readonly step: number } & (
  | Part
  /** The step begins again, and what it had no longer counts. */
  | { readonly type: 'retry' }
  /** A call that was being written is no part of the reply. */
  | { readonly type: 'drop'; readonly toolCallId: string }
  | { readonly type: 'progress'; readonly toolCallId: string; readonly progress: Json }
  | { readonly type: 'output'; readonly partial: Json }
);

const wordsIn = (step: Step, type: Words['type']): string =>
  step.reduce((all, part) => (part.type === type ? all + part.text : all), '');

const isCall = (part: Part): part is Arguments | Call => 'toolCallId' in part;

/** Reasoning that was cut short is not kept, and that alone is no cause to send a step again. */
function goesOnFrom(had: Step, step: Step): boolean {
  const reasoning = wordsIn(step, 'reasoning');
  return (
    step.length > 0 &&
    wordsIn(step, 'text').startsWith(wordsIn(had, 'text')) &&
    (reasoning === '' || reasoning.startsWith(wordsIn(had, 'reasoning')))
  );
}

/** The steps of one turn, as a Run has got with them or as a browser has been sent them. */
export class Reply {
  readonly steps: Part[][] = [];
  /** The latest progress of each call that runs, and the latest partial output. No store has these. */
  readonly transient = new Map<string | undefined, Change>();
  readonly #places = new Map<string, readonly [step: number, part: number]>();

  constructor(steps: readonly Step[] = []) {
    for (const [index, step] of steps.entries()) for (const part of step) this.apply({ ...part, step: index });
  }

  /** The call with this id, and the number of its step. */
  find(toolCallId: string): ((Arguments | Call) & { readonly step: number }) | undefined {
    const [step = -1, index = -1] = this.#places.get(toolCallId) ?? [];
    const part = this.steps[step]?.[index];
    return part && isCall(part) && part.toolCallId === toolCallId ? { ...part, step } : undefined;
  }

  apply(change: Change): void {
    if (change.type === 'progress') this.transient.set(change.toolCallId, change);
    else if (change.type === 'output') this.transient.set(undefined, change);
    else if (change.type === 'retry') {
      this.steps.splice(change.step);
      this.transient.delete(undefined);
    } else {
      this.steps[change.step] ??= [];
      const parts = this.steps[change.step] as Part[];
      if ('toolCallId' in change) this.#applyToCall(parts, change);
      else {
        const last = parts.at(-1);
        if ('text' in change && last?.type === change.type)
          parts[parts.length - 1] = { type: change.type, text: last.text + change.text };
        else parts.push(change);
      }
    }
  }

  #applyToCall(parts: Part[], change: Extract<Change, { type: 'arguments' | 'call' | 'drop' }>): void {
    const { toolCallId, step } = change;
    const known = this.find(toolCallId);
    const index = known?.step === step ? (this.#places.get(toolCallId)?.[1] as number) : parts.length;
    this.#places.set(toolCallId, [step, index]);
    this.transient.delete(toolCallId);
    // An empty text keeps the places of the calls after a dropped one.
    if (change.type === 'drop') parts[index] = { type: 'text', text: '' };
    else if (change.type === 'arguments' && known?.type === 'arguments')
      parts[index] = { ...change, text: known.text + change.text };
    else parts[index] = change;
  }

  /** What brings this reply to `steps`. Every call is among it, changed or not. */
  changesTo(steps: readonly Step[]): Change[] {
    const changes: Change[] = [];
    for (let index = 0; index < Math.max(steps.length, this.steps.length); index++)
      for (const change of this.changesIn(index, steps[index] ?? [])) changes.push(change);
    return changes;
  }

  *changesIn(step: number, parts: Step): Generator<Change> {
    let had: Step = this.steps[step] ?? [];
    const isRetry = had.length > 0 && !goesOnFrom(had, parts);
    const kept = new Set(isRetry ? [] : parts.filter(isCall).map(({ toolCallId }) => toolCallId));
    for (const part of had)
      if (part.type === 'arguments' && !kept.has(part.toolCallId))
        yield { type: 'drop', step, toolCallId: part.toolCallId };
    if (isRetry) {
      yield { type: 'retry', step };
      had = [];
    }

    const sent = { text: wordsIn(had, 'text').length, reasoning: wordsIn(had, 'reasoning').length };
    const attached = new Set(had.flatMap((part) => ('url' in part ? part.url : [])));
    for (const part of parts) {
      if (part.type === 'call') yield { ...part, step };
      else if (part.type === 'arguments') {
        const known = isRetry ? undefined : this.find(part.toolCallId);
        const text = known?.type === 'arguments' ? part.text.slice(known.text.length) : part.text;
        if (text !== '' || !known) yield { ...part, step, text };
      } else if ('text' in part) {
        const text = part.text.slice(sent[part.type]);
        sent[part.type] = Math.max(0, sent[part.type] - part.text.length);
        if (text !== '') yield { type: part.type, step, text };
      } else if (!attached.has(part.url)) yield { ...part, step };
    }
  }
}
