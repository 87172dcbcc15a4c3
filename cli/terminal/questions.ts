import type { Answer, Command, Pending, Question } from 'runchart';
import { messageOf } from '../../src/base/errors.ts';
import { questionOf } from '../../visualizations/wording.ts';
import type { Keyboard } from './keyboard.ts';
import { note, printError } from './print.ts';
import { oneLine, visibleJson } from './text.ts';

/** What to do about a call that waits. `undefined` leaves it to someone else. */
export type Decide = (pending: Pending, signal: AbortSignal) => Promise<Command | undefined>;

type Ask = (question: string, draft?: string) => Promise<string | undefined>;

/** Longer arguments are not offered for editing: a line that is taller than the screen cannot be redrawn. */
const MAX_DRAFT_LENGTH = 1500;

/** A call's arguments and resources in full, because whatever was cut off would be approved unseen. */
export function describeCall({ args, resources = [] }: Pick<Pending, 'args' | 'resources'>): string {
  const compact = visibleJson(args);
  const lines = [compact.length <= 76 ? compact : visibleJson(args, 2)];
  return [...lines, ...resources.map((resource) => `on ${visibleJson(resource)}`)].join('\n').replace(/^/gm, '  ');
}

export function showPending(pending: Pending): void {
  const { kind, tool, reason = '' } = pending;
  note(oneLine(`${tool} waits for ${kind === 'approval' ? 'approval' : 'a result'}. ${reason}`), 'bold');
  note(describeCall(pending));
}

/** `undefined` if the line is left empty, or as `given`. */
async function askJson(ask: Ask, question: string, given = ''): Promise<{ value: unknown } | undefined> {
  for (let draft = given; ; ) {
    const line = await ask(question, draft.length > MAX_DRAFT_LENGTH ? '' : draft);
    if (!line?.trim() || line === given) return undefined;
    draft = line.replaceAll('\n', ' ');
    try {
      return { value: JSON.parse(line) };
    } catch (error) {
      printError(`That is not JSON: ${messageOf(error)}`);
    }
  }
}

async function askApproval(ask: Ask, { id, args }: Pending, canWait: boolean): Promise<Command | undefined> {
  for (;;) {
    const line = await ask(`Approve? [y]es, [n]o [reason], [e]dit${canWait ? ', [l]ater' : ''}: `);
    if (line === undefined) return undefined;
    const typed = line.trim();
    if (/^y(es)?$/i.test(typed)) return { type: 'approve', id };
    if (canWait && /^l(ater)?$/i.test(typed)) return { type: 'suspend' };
    const denial = /^no?(?:[\s,:]+(.*))?$/is.exec(typed);
    if (denial) return { type: 'deny', id, reason: denial[1] || undefined };
    if (!/^e(dit)?$/i.test(typed)) continue;
    const edit = await askJson(ask, 'Approve with these arguments, as JSON: ', visibleJson(args));
    if (edit) return { type: 'approve', id, args: edit.value };
  }
}

/** What a line answers, if anything. A choice is given by its number, or else in full. */
function answerIn(line: string, { choices, multiple }: Question): string | string[] | undefined {
  if (!choices) return line || undefined;
  const pick = (word: string) => choices[Number(word) - 1] ?? choices.find((choice) => choice === word);
  if (!multiple) return pick(line);
  if (line === '0') return [];
  const picked = line.match(/[^\s,]+/g)?.map(pick);
  return picked?.every((choice) => choice !== undefined) ? [...new Set(picked)] : undefined;
}

async function askQuestion(ask: Ask, id: string, asked: Question): Promise<Answer | undefined> {
  const { question, choices, multiple } = asked;
  note(question, 'bold');
  for (const [index, choice] of choices?.entries() ?? []) note(`  ${index + 1}. ${oneLine(choice)}`);
  for (;;) {
    const line = await ask(choices ? (multiple ? 'Numbers, or 0 for none: ' : 'Number: ') : 'Answer: ');
    if (line === undefined) return undefined;
    const value = answerIn(line.trim(), asked);
    if (value !== undefined) return { type: 'resolve', id, value };
  }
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
    const ask: Ask = (question, draft) => keyboard.ask(question, signal, draft);
    const question = questionOf(pending);
    let command: Command | undefined;
    if (question) command = await askQuestion(ask, pending.id, question);
    else {
      showPending(pending);
      command = await (pending.kind === 'approval' ? askApproval(ask, pending, hasStore) : askResult(ask, pending));
    }
    if (signal.aborted) return undefined;
    if (command === undefined) return unattended(hasStore)(pending, signal);
    return 'id' in command ? ({ ...command, by } as Answer) : command;
  };
