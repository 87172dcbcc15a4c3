import { messageOf } from '../../base/errors.ts';
import { toJsonText } from '../../base/json.ts';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import type { ThreadWrite } from '../../store/contract.ts';
import { entriesIn } from '../../store/layout.ts';
import { type CallRef, recordAt, type Thread } from '../../thread/thread.ts';
import { labelOf } from '../../thread/view.ts';
import type { Reply } from '../function-model.ts';
import type { Taker } from '../report.ts';

/** `refund#2` for a transcript's second call to `refund`; `helper#1/refund#1` inside a sub-agent, and `order#1/charge` for a step. */
export function callName(ref: CallRef): string {
  const { tool, step } = recordAt(ref);
  const { calls, parent } = ref.transcript;
  if (step) return `${callName(parent as CallRef)}/${labelOf(step)}`;
  if ((ref as LiveCall).early) return `the early ${tool}`;
  const ordinal = calls.slice(0, ref.index + 1).filter((record) => record.tool === tool).length;
  return `${parent ? `${callName(parent)}/` : ''}${tool}#${ordinal}`;
}

/** A call of any step, by its id. */
export function refIn(thread: Thread, id: string): CallRef | undefined {
  for (const transcript of [...thread.transcripts(), ...(thread.bodies?.values() ?? [])]) {
    const index = transcript.calls.findLastIndex((record) => record.id === id);
    if (index >= 0) return { transcript, index };
  }
  return undefined;
}

/** Which actor took a transition: a call of the Run, if there is a `callId`, or else the Run itself. */
export function takerOf({ workspace, parent, tally }: LiveRun, callId: string | undefined): Taker {
  const ref = callId === undefined ? undefined : refIn(workspace.thread, callId);
  if (ref) return { call: callName(ref) };
  if (parent) return { run: callName(parent) };
  return tally.ending?.refused ? { run: 'refused' } : {};
}

/** Text that tells any two values apart, as far as JSON can. */
export function whole(value: unknown): string {
  try {
    return value instanceof Error ? `${value.name}(${JSON.stringify(messageOf(value))})` : toJsonText(value);
  } catch {
    return 'a value that is not JSON';
  }
}

export function brief(value: unknown): string {
  const text = whole(value);
  return text.length > 80 ? `${text.slice(0, 79).toWellFormed()}…` : text;
}

const described = new WeakMap<object, string>();

export function describeReply(reply: Reply): string {
  if (typeof reply === 'string') return `says ${brief(reply)}`;
  if (!described.has(reply)) described.set(reply, describeParts(reply));
  return described.get(reply) as string;
}

function describeParts(reply: Exclude<Reply, string>): string {
  const calls = reply.calls?.map(({ tool, args }) => `${tool} ${brief(args ?? {})}`);
  const parts = [
    calls?.length ? `calls ${calls.join(' and ')}` : `says ${brief(reply.text ?? '')}`,
    ...(reply.output === undefined ? [] : [`outputs ${brief(reply.output)}`]),
  ];
  const said = reply.output !== undefined && !calls?.length ? parts[1] : parts.join(' and ');
  return reply.finishReason && reply.finishReason !== 'stop' ? `${said} (${reply.finishReason})` : (said as string);
}

const NEWS: Record<string, string> = {
  result: 'the result of',
  answer: 'the answer to',
  vote: 'the answer to',
  intent: 'the start of',
};

/** What a write is about, such as `the start of refund#1`. */
export function describeWrite(thread: Thread, { parts, status, expected }: ThreadWrite): string {
  if (expected === undefined) return 'the prompt';
  if (status !== 'running') return status === 'suspended' ? 'the pause' : 'the ending';
  const latest = new Map<string, string>();
  let last = 'the Thread';
  for (const entry of entriesIn(parts, 0)) {
    const ref = 'id' in entry && entry.id !== undefined ? refIn(thread, entry.id) : undefined;
    if (ref && NEWS[entry.type]) latest.set(callName(ref), `${NEWS[entry.type]} ${callName(ref)}`);
    else last = `the '${entry.type}' entry${ref ? ` of ${callName(ref)}` : ''}`;
  }
  return [...latest.values()].join(' and ') || last;
}
