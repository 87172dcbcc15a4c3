import type { Answer, Command, Pending } from 'runchart';
import { messageOf } from '../../src/errors.ts';
import type { Keyboard } from './keyboard.ts';
import { note, printError } from './print.ts';
import { oneLine, visibleJson } from './text.ts';

/** What to do about a call that waits. `undefined` leaves it to someone else. */
export type Decide = (pending: Pending, signal: AbortSignal) => Promise<Command | undefined>;

type Ask = (question: string) => Promise<string | undefined>;

/** A call's arguments in full, because whatever was cut off would be approved unseen. */
export function describeArguments(args: unknown): string {
  const compact = visibleJson(args);
  return (compact.length <= 76 ? compact : visibleJson(args, 2)).replace(/^/gm, '  ');
}

export function showPending({ kind, tool, args, reason = '' }: Pending): void {
  note(oneLine(`${tool} waits for ${kind === 'approval' ? 'approval' : 'a result'}. ${reason}`), 'bold');
  note(describeArguments(args));
}

async function askJson(ask: Ask, question: string): Promise<{ value: unknown } | undefined> {
  for (;;) {
    const line = await ask(question);
    if (!line?.trim()) return undefined;
    try {
      return { value: JSON.parse(line) };
    } catch (error) {
      printError(`That is not JSON: ${messageOf(error)}`);
    }
  }
}

async function askApproval(ask: Ask, { id }: Pending, canWait: boolean): Promise<Command | undefined> {
  for (;;) {
    const line = await ask(`Approve? [y]es, [n]o [reason], [e]dit${canWait ? ', [l]ater' : ''}: `);
    if (line === undefined) return undefined;
    const typed = line.trim();
    if (/^y(es)?$/i.test(typed)) return { type: 'approve', id };
    if (canWait && /^l(ater)?$/i.test(typed)) return { type: 'suspend' };
    const denial = /^no?(?:[\s,:]+(.*))?$/i.exec(typed);
    if (denial) return { type: 'deny', id, reason: denial[1] || undefined };
    const edit = /^e(dit)?$/i.test(typed) && (await askJson(ask, 'Approve with these arguments, as JSON: '));
    if (edit) return { type: 'approve', id, args: edit.value };
  }
}

async function askQuestion(ask: Ask, { id, args }: Pending): Promise<Answer | undefined> {
  const choices = Array.isArray(args.choices) ? args.choices.map(String) : undefined;
  note(String(args.question), 'bold');
  for (const [index, choice] of choices?.entries() ?? []) note(`  ${index + 1}. ${oneLine(choice)}`);
  const line = await ask(choices ? (args.multiple ? 'Numbers: ' : 'Number: ') : 'Answer: ');
  if (line === undefined) return undefined;
  const pick = (word: string): string => choices?.[Number(word) - 1] ?? word;
  const value = choices && args.multiple ? (line.match(/[^\s,]+/g) ?? []).map(pick) : pick(line.trim());
  return { type: 'resolve', id, value };
}

async function askResult(ask: Ask, { id }: Pending): Promise<Answer | undefined> {
  const result = await askJson(ask, 'Its result, as JSON (nothing to leave it): ');
  return result && { type: 'resolve', id, value: result.value };
}

/** With no one to ask, a call waits in the store. If there is none, it is refused, and never approved. */
export const unattended =
  (hasStore: boolean): Decide =>
  async ({ id, kind, tool }) => {
    if (hasStore) return { type: 'suspend' };
    const verb = kind === 'approval' ? 'denied' : 'rejected';
    note(`${tool} is ${verb}: no one answered at a terminal, and there is no --store for it to wait in.`, 'yellow');
    const why = 'No one was there to answer.';
    return kind === 'approval' ? { type: 'deny', id, reason: why } : { type: 'reject', id, message: why };
  };

/** Asks the person at the terminal. */
export const attended =
  (keyboard: Keyboard, hasStore: boolean, by: string | undefined): Decide =>
  async (pending, signal) => {
    const ask: Ask = (question) => keyboard.ask(question, signal);
    const { kind, tool } = pending;
    let command: Command | undefined;
    if (kind === 'client' && tool === 'ask_user') command = await askQuestion(ask, pending);
    else {
      showPending(pending);
      command = await (kind === 'approval' ? askApproval(ask, pending, hasStore) : askResult(ask, pending));
    }
    if (signal.aborted) return undefined;
    if (command === undefined) return unattended(hasStore)(pending, signal);
    return 'id' in command ? ({ ...command, by } as Answer) : command;
  };
