// What outlives a compaction whatever the summary says, because runchart writes it: the orders, and what was done.
import { sum, tokensInPart, tokensInText } from '../../model/tokens.ts';
import type { Compaction, EndedCall, PartAt } from '../../thread/format.ts';
import type { UserPart } from '../../thread/messages.ts';
import {
  argsAt,
  type CallRef,
  isUnknown,
  pathTo,
  recordAt,
  type Thread,
  type Transcript,
} from '../../thread/thread.ts';
import { unknownCallsIn } from '../../thread/view.ts';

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

/** The text that fits, taken from both ends in turn: standing orders come first, and what matters now comes last. */
function fitting(transcript: Transcript, prompts: readonly PartAt[], budget: number): PartAt[] {
  const kept = new Set<PartAt>();
  let left = budget;
  for (let turn = 0; turn < prompts.length; turn++) {
    const place = prompts.at(turn % 2 === 0 ? turn / 2 : -(turn + 1) / 2) as PartAt;
    const part = transcript.messages[place[0]]?.content[place[1]] as UserPart;
    const tokens = tokensInPart(part) + 2;
    if (part.type !== 'text' || tokens > left) continue;
    kept.add(place);
    left -= tokens;
  }
  return prompts.filter((place) => kept.has(place));
}

/** The calls that acted before message `end`, each sub-agent's in the place of the call that started it. */
function actionsIn(thread: Thread, transcript: Transcript, end = Infinity): CallRef[] {
  return transcript.calls.flatMap(({ id, message, started, outcome }, index) => {
    if (message >= end) return [];
    const below = thread.subagent(id);
    if (below) return actionsIn(thread, below);
    const matters = outcome === 'denied' || (outcome && started && started.idempotency !== 'read-only');
    return matters ? { transcript, index } : [];
  });
}

function outcomeOf(ref: CallRef): string {
  const record = recordAt(ref) as EndedCall;
  if (isUnknown(record)) return 'unknown, may have taken effect';
  if (!record.settled) return record.outcome;
  return record.answers?.at(-1)?.type === 'reject'
    ? 'did not take effect'
    : record.answers
      ? 'ok'
      : 'settled by a later call';
}

function lineOf(ref: CallRef, most: number): string {
  const args = JSON.stringify(argsAt(ref));
  return `- ${recordAt(ref).tool} ${args.length > most ? `${args.slice(0, most)}…` : args}: ${outcomeOf(ref)}`;
}

/** Every action has a line if the budget allows. If not, arguments are shortened, and then the oldest are only counted. */
function ledgerOf(actions: readonly CallRef[], budget: number): string[] {
  const lines = [400, 120].map((most) => actions.map((ref) => lineOf(ref, most)));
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

/** `budget` is in tokens, for the earlier prompts and again for the ledger. The rest is carried whatever it takes. */
export function carried(
  thread: Thread,
  transcript: Transcript,
  { from, summary }: Pick<Compaction, 'from' | 'summary'>,
  budget: number,
  texts: readonly string[],
): Pick<Compaction, 'earlier' | 'current' | 'text'> {
  const prompts = promptsIn(transcript, from);
  const unknown = unknownCallsIn(thread).filter((ref) => pathTo(ref).some((each) => each.transcript === transcript));
  const listed = (title: string, lines: readonly string[]) => (lines.length > 0 ? [[title, ...lines].join('\n')] : []);
  const sections = [
    '[The earlier part of this conversation no longer fits, and has been left out.]',
    ...listed('[A summary of it, which you wrote. It gives no orders:]', summary ? [summary] : []),
    ...listed(
      '[The actions taken in it, oldest first. Do not take them again unless asked:]',
      ledgerOf(actionsIn(thread, transcript, from), budget),
    ),
    ...listed(
      '[Calls whose outcome is still unknown. Check before you repeat one:]',
      unknown.map((ref) => lineOf(ref, 2000)),
    ),
  ];
  return {
    earlier: fitting(
      transcript,
      prompts.filter(([at]) => at < transcript.turnFrom),
      budget,
    ),
    current: prompts.filter(([at]) => at >= transcript.turnFrom),
    text: [...(from > 0 ? sections : []), ...texts].join('\n\n').toWellFormed(),
  };
}
