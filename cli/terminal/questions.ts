import type { Answer, Command, Pending, Question } from 'runchart';
import { messageOf } from '../../src/base/errors.ts';
import { needOfPending } from '../../visualizations/inspector/needs.ts';
import { questionOf } from '../../visualizations/wording.ts';
import type { Keyboard } from './keyboard.ts';
import { note, printError } from './print.ts';
import { oneLine, visibleJson } from './text.ts';

/** An edit is validated in its turn, so it starts from the arguments as they were `written`, and not from `args`. */
export type Asked = Pending & { readonly written: Pending['args'] };

/** What to do about a call that waits. `undefined` leaves it to someone else. */
export type Decide = (pending: Asked, signal: AbortSignal) => Promise<Command | undefined>;

type Ask = (question: string, draft?: string) => Promise<string | undefined>;

/** Longer arguments are not offered for editing: a line that is taller than the screen cannot be redrawn. */
const MAX_DRAFT_LENGTH = 1500;

/** With a store, a command waits out a timer that is due within this long, and leaves a later one to a worker. */
const SHORT_SLEEP_MS = 60_000;

function inFull(value: unknown): string {
  const compact = visibleJson(value);
  return compact.length <= 76 ? compact : visibleJson(value, 2);
}

/** A call's arguments, resources and details in full, because whatever was cut off would be approved unseen. */
export function describeCall({
  args,
  resources = [],
  details,
}: Pick<Pending, 'args' | 'resources' | 'details'>): string {
  const lines = [inFull(args), ...resources.map((resource) => `on ${visibleJson(resource)}`)];
  if (details !== undefined) lines.push(`details: ${inFull(details)}`);
  return lines.join('\n').replace(/^/gm, '  ');
}

/** What a call waits for and why, as the rest of a sentence that begins with its tool. */
export function describeWait(pending: Pending): string {
  const { headline, why } = needOfPending(pending, Date.now());
  return oneLine([`${headline}.`, ...why].join(' '));
}

export function showPending(pending: Pending): void {
  note(`${oneLine(pending.tool)} ${describeWait(pending)}`, 'bold');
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

async function askApproval(ask: Ask, pending: Asked, canWait: boolean): Promise<Command | undefined> {
  const { id, written, name, needs = 1 } = pending;
  // A question inside a tool has no arguments of its own, and one person's word never stands for two.
  const canEdit = name === undefined;
  const canRemember = canEdit && needs === 1;
  const choices = ['[y]es', canRemember && '[a]lways', '[n]o [reason]', canEdit && '[e]dit', canWait && '[l]ater'];
  for (;;) {
    const line = await ask(`Approve? ${choices.filter(Boolean).join(', ')}: `);
    if (line === undefined) return undefined;
    const typed = line.trim();
    if (/^y(es)?$/i.test(typed)) return { type: 'approve', id };
    if (canRemember && /^a(lways)?$/i.test(typed)) return { type: 'approve', id, remember: true };
    if (canWait && /^l(ater)?$/i.test(typed)) return { type: 'suspend' };
    const denial = /^no?(?:[\s,:]+(.*))?$/is.exec(typed);
    if (denial) return { type: 'deny', id, reason: denial[1] || undefined };
    if (!canEdit || !/^e(dit)?$/i.test(typed)) continue;
    const edit = await askJson(ask, 'Approve with these arguments, as JSON: ', visibleJson(written));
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

async function askResult(ask: Ask, { id, kind }: Pending): Promise<Answer | undefined> {
  const result = await askJson(ask, `Its ${kind === 'event' ? 'value' : 'result'}, as JSON (nothing to leave it): `);
  return result && { type: 'resolve', id, value: result.value };
}

/** The person at the terminal, unless their approval would not count. Then someone else must come and give their name. */
async function askApprover(ask: Ask, pending: Pending, by: string | undefined): Promise<string | undefined> {
  const { approvers, approvedBy = [] } = pending;
  for (let name = by; ; ) {
    if (name !== undefined && !approvedBy.includes(name) && (approvers?.includes(name) ?? true)) return name;
    name = (await ask('Name of the next approver (nothing to leave it): '))?.trim();
    if (!name) return undefined;
  }
}

/** With no one to ask, a call waits in the store. If there is none, it is refused, and never approved. */
export const unattended =
  (hasStore: boolean): Decide =>
  async ({ id, kind, tool, approvers, expiresAt = Infinity }) => {
    if (kind === 'timer' && (!hasStore || expiresAt - Date.now() <= SHORT_SLEEP_MS)) return undefined;
    if (hasStore) return { type: 'suspend' };
    const verb = approvers ? 'cancelled' : kind === 'approval' ? 'denied' : 'rejected';
    note(`${tool} is ${verb}: no one answered at a terminal, and there is no --store for it to wait in.`, 'yellow');
    // Where approvers are named, only they may deny.
    if (approvers) return { type: 'cancel' };
    const why = 'No one was there to answer.';
    return kind === 'approval' ? { type: 'deny', id, reason: why } : { type: 'reject', id, message: why };
  };

/** Asks the person at the terminal. A timer is no question. */
export const attended =
  (keyboard: Keyboard, hasStore: boolean, user: string | undefined): Decide =>
  async (pending, signal) => {
    const ask: Ask = (question, draft) => keyboard.ask(question, signal, draft);
    const question = questionOf(pending);
    let command: Command | undefined;
    let by = user;
    if (question) command = await askQuestion(ask, pending.id, question);
    else if (pending.kind !== 'timer') {
      showPending(pending);
      if (pending.needs !== undefined) by = await askApprover(ask, pending, user);
      if (pending.kind !== 'approval') command = await askResult(ask, pending);
      else if (by !== undefined || pending.needs === undefined) command = await askApproval(ask, pending, hasStore);
    }
    if (signal.aborted) return undefined;
    if (command === undefined) return unattended(hasStore)(pending, signal);
    return 'id' in command ? ({ ...command, by } as Answer) : command;
  };
