import { messageOf } from '../../base/errors.ts';
import { toJsonText } from '../../base/json.ts';
import type { LiveRun } from '../../runtime/run/live-run.ts';
import type { ThreadWrite } from '../../store/contract.ts';
import type { CallRecord } from '../../thread/format.ts';
import { type Place, recordAt, type Thread } from '../../thread/thread.ts';
import type { Reply } from '../function-model.ts';
import type { Taker } from '../report.ts';

/** `refund#2` for a transcript's second call to `refund`; `helper#1/refund#1` inside a sub-agent. */
export function callName(thread: Thread, place: Place): string {
  const { tool } = recordAt(place);
  const { calls, callId } = place.transcript;
  const ordinal = calls.slice(0, place.index + 1).filter((record) => record.tool === tool).length;
  const parent = callId === undefined ? undefined : thread.find(callId);
  return `${parent ? `${callName(thread, parent)}/` : ''}${tool}#${ordinal}`;
}

/** Which actor took a transition: a call of the Run, if there is a `callId`, or else the Run itself. */
export function takerOf({ thread, parent, refusal }: LiveRun, callId: string | undefined): Taker {
  const place = callId === undefined ? undefined : thread.find(callId);
  if (place) return { call: callName(thread, place) };
  if (parent) return { run: callName(parent.run.thread, parent) };
  return refusal ? { run: 'refused' } : {};
}

export function brief(value: unknown): string {
  const text = value instanceof Error ? `${value.name}(${JSON.stringify(messageOf(value))})` : toJsonText(value);
  return text.length > 80 ? `${text.slice(0, 79).toWellFormed()}…` : text;
}

export function describeReply(reply: Reply): string {
  if (typeof reply === 'string') return `says ${brief(reply)}`;
  const calls = reply.calls?.map(({ tool, args }) => `${tool} ${brief(args ?? {})}`);
  const parts = [
    calls?.length ? `calls ${calls.join(' and ')}` : `says ${brief(reply.text ?? '')}`,
    ...(reply.output === undefined ? [] : [`outputs ${brief(reply.output)}`]),
  ];
  const said = reply.output !== undefined && !calls?.length ? parts[1] : parts.join(' and ');
  return reply.finishReason && reply.finishReason !== 'stop' ? `${said} (${reply.finishReason})` : (said as string);
}

/** What a write is about, such as `the start of refund#1`. */
export function describeWrite(thread: Thread, { parts, status, expected }: ThreadWrite): string {
  if (expected === undefined) return 'the prompt';
  if (status !== 'running') return status === 'suspended' ? 'the pause' : 'the ending';
  const news = parts.flatMap(([key, json]) => {
    const [scope = '', list, index] = key.split('/');
    const transcript = thread.subagent(scope) ?? thread.root;
    if (list !== 'calls') return [];
    const { outcome, waiting, started }: CallRecord = JSON.parse(json);
    const what = outcome ? 'the result of' : waiting?.answer ? 'the answer to' : started && 'the start of';
    return what ? `${what} ${callName(thread, { transcript, index: Number(index) })}` : [];
  });
  return news.join(' and ') || 'the Thread';
}
