// What outlives a compaction whatever the summary says, because runchart writes it: the orders, and what was done.
import { sum, tokensInPart, tokensInText } from '../../model/tokens.ts';
import type { Compaction, EndedCall, PartAt } from '../../thread/format.ts';
import { ASK_USER, type UserPart } from '../../thread/messages.ts';
import { ends, outputText } from '../../thread/results.ts';
import {
  argsAt,
  type CallRef,
  isUnknown,
  pathTo,
  recordAt,
  type Thread,
  type Transcript,
} from '../../thread/thread.ts';
import { outputAt, unknownCallsIn } from '../../thread/view.ts';

/** The parts of prompts in the messages before `end`, without runchart's own notes. */
function promptsIn({ messages, marks }: Transcript, end: number): PartAt[] {
  const notes = new Set(
    marks.filter(({ promptId }) => promptId === undefined).map((mark) => `${mark.message} ${mark.start}`),
  );
  return messages
    .slice(0, end)
    .flatMap(({ role, content }, at) => (role === 'user' ? content.map((_, part): PartAt => [at, part]) : []))
    .filter(([at, part]) => !notes.has(`${at} ${part}`));
}

/** No excerpt of a prompt is shorter than this, in tokens. */
const LEAST_EXCERPT = 40;

/**
 * The earlier prompts that fit, taken from both ends in turn: standing orders come first, and what matters now comes
 * last. Of one that does not, as when an order comes with a long paste, the start and the end are kept.
 */
function fitting(transcript: Transcript, prompts: readonly PartAt[], budget: number) {
  const kept = new Map<PartAt, string | undefined>();
  let left = budget;
  for (let turn = 0; turn < prompts.length; turn++) {
    const place = prompts.at(turn % 2 === 0 ? turn / 2 : -(turn + 1) / 2) as PartAt;
    const part = transcript.messages[place[0]]?.content[place[1]] as UserPart;
    const tokens = tokensInPart(part) + 2;
    if (part.type !== 'text' || (tokens > left && left < 2 * LEAST_EXCERPT)) continue;
    kept.set(place, tokens > left ? ends(part.text, Math.floor((part.text.length * left) / 2 / tokens)) : undefined);
    left -= tokens > left ? left / 2 : tokens;
  }
  return {
    whole: prompts.filter((place) => kept.has(place) && kept.get(place) === undefined),
    excerpts: prompts.flatMap((place) => kept.get(place) ?? []),
  };
}

/** The calls before message `end` that acted or that a person had a say in, each sub-agent's in the place of its own call. */
function actionsIn(thread: Thread, transcript: Transcript, end = Infinity): CallRef[] {
  return transcript.calls.flatMap(({ id, tool, message, started, outcome }, index) => {
    if (message >= end) return [];
    const below = thread.subagent(id);
    if (below) return actionsIn(thread, below);
    const matters = outcome === 'denied' || tool === ASK_USER || (started && started.idempotency !== 'read-only');
    return outcome && matters ? { transcript, index } : [];
  });
}

function outcomeOf(ref: CallRef): string {
  const record = recordAt(ref) as EndedCall;
  if (isUnknown(record)) return 'unknown, may have taken effect';
  if (record.partial && !record.settled) return `${record.outcome}, after some of its steps had taken effect`;
  if (!record.settled) return record.outcome;
  return record.answers?.at(-1)?.type === 'reject'
    ? 'did not take effect'
    : record.answers
      ? 'ok'
      : 'settled by a later call';
}

/** Each value is shortened by itself, so that a long text does not push out the name of what the call acted on. */
function briefly(value: unknown, most: number): string {
  const shorten = (_: string, each: unknown) =>
    typeof each === 'string'
      ? ends(each, most)
      : Array.isArray(each) && each.length > most / 10
        ? [...each.slice(0, most / 10), '…']
        : each;
  return ends(JSON.stringify(value, shorten), 10 * most);
}

/** What a person said in an answer is as much an order as a prompt is. */
function wordsOf(ref: CallRef): string | undefined {
  const { tool, outcome, answers } = recordAt(ref);
  const output = tool === ASK_USER && outcome === 'ok' ? outputAt(ref) : undefined;
  return output ? outputText(output) : answers?.findLast(({ type }) => type === 'deny')?.reason;
}

function lineOf(ref: CallRef, most: number): string {
  const words = wordsOf(ref);
  const said = words === undefined ? '' : `. The user said: ${JSON.stringify(ends(words, 10 * most))}`;
  return `- ${recordAt(ref).tool} ${briefly(argsAt(ref), most)}: ${outcomeOf(ref)}${said}`;
}

/** Every call has a line if the budget allows. If not, arguments are shortened, and then the oldest are only counted. */
function ledgerOf(actions: readonly CallRef[], budget: number): string[] {
  const lines = [400, 60].map((most) => actions.map((ref) => lineOf(ref, most)));
  const whole = lines.find((each) => sum(each, tokensInText) <= budget);
  if (whole) return whole;
  const short = lines[1] as string[];
  let from = short.length;
  for (let left = budget; from > 0 && left > 0; ) left -= tokensInText(short[--from] as string);
  const counts = new Map<string, number>();
  for (const ref of actions.slice(0, from)) {
    const key = `${recordAt(ref).tool}: ${outcomeOf(ref)}`;
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return [...[...counts].map(([key, count]) => `- ${count} earlier calls to ${key}`), ...short.slice(from)];
}

/** `budget` is in tokens, for each list. The current prompt is carried whatever it takes. */
export function carried(
  thread: Thread,
  transcript: Transcript,
  { from, summary }: Pick<Compaction, 'from' | 'summary'>,
  budget: number,
  texts: readonly string[],
): Pick<Compaction, 'earlier' | 'current' | 'text'> {
  const prompts = promptsIn(transcript, from);
  const { whole, excerpts } = fitting(
    transcript,
    prompts.filter(([at]) => at < transcript.turnFrom),
    budget,
  );
  const unknown = unknownCallsIn(thread).filter((ref) => pathTo(ref).some((each) => each.transcript === transcript));
  const listed = (title: string, lines: readonly string[]) => (lines.length > 0 ? [[title, ...lines].join('\n')] : []);
  const sections = [
    ...listed("[The start and end of the user's earlier messages that are too long to keep:]", excerpts),
    '[The earlier part of this conversation no longer fits, and has been left out.]',
    ...listed('[A summary of it, which you wrote:]', summary ? [summary] : []),
    ...listed(
      '[The actions taken in it, oldest first. Do not take them again unless asked:]',
      ledgerOf(actionsIn(thread, transcript, from), budget),
    ),
    ...listed('[Calls whose outcome is still unknown. Check before you repeat one:]', ledgerOf(unknown, 2 * budget)),
  ];
  return {
    earlier: whole,
    current: prompts.filter(([at]) => at >= transcript.turnFrom),
    text: [...(from > 0 ? sections : []), ...texts].join('\n\n').toWellFormed(),
  };
}
