// Reads format version 1, which is released and so never changes. The result is checked like any other state.
import type { Json, JsonObject } from '../base/json.ts';
import {
  type ApprovalWait,
  type CallCore,
  type EndedCall,
  FORMAT_VERSION,
  type Mark,
  NO_USAGE,
  type Problem,
  type ThreadState,
  type TranscriptState,
  type Wait,
} from './format.ts';
import type { Message } from './messages.ts';

interface CallV1 extends CallCore, Partial<Pick<EndedCall, 'outcome' | 'result' | 'settled'>> {
  readonly problem?: Problem;
  readonly waiting?: Pick<Wait, 'for' | 'since' | 'answer'> & { expiresAt?: number; shown?: JsonObject };
  readonly underPolicy?: boolean;
  readonly approved?: boolean;
  readonly correctable?: boolean;
}

interface TranscriptV1 extends Omit<TranscriptState, 'calls' | 'marks' | 'withheld' | 'turnFrom' | 'output'> {
  readonly calls: readonly CallV1[];
  readonly outputAt?: number;
}

type StateV1 = Omit<ThreadState, keyof TranscriptState | 'subagents'> &
  TranscriptV1 & { readonly subagents: Record<string, TranscriptV1> };

/** Version 1 kept only the strictest check's reason, so checks that give none count as seen too. */
function objectionsOf({ verdict }: CallV1): string[] {
  const { by, reason = '' } = verdict ?? {};
  if (by === 'repeat') return ['', `repeat ${/\((call_[\w-]+)\)/.exec(reason)?.[1]}`];
  return ['', by === 'default' || by === 'provider' ? by : reason];
}

function callOf(call: CallV1): object {
  const { problem, waiting, underPolicy, approved, outcome, settled, correctable, result, ...core } = call;
  if (outcome) return { ...core, phase: 'ended', outcome, settled, result: result && { ...result, correctable } };
  const asked = { for: 'approval', underPolicy, reason: core.verdict?.reason };
  const shown = { args: waiting?.shown, objections: objectionsOf(call) };
  const approval = approved ? ({ ...asked, shown, since: core.answers?.at(-1)?.at ?? 0 } as ApprovalWait) : undefined;
  if (waiting === undefined) return { ...core, phase: 'active', problem, approval };
  if (waiting.for === 'approval') return { ...core, phase: 'waiting', waiting: { ...waiting, ...asked, shown } };
  if (waiting.for === 'subagent') return { ...core, phase: 'waiting', waiting, approval };
  // Version 1 wrote no intent for a client's call, although the client had been handed it.
  const started = core.tool === 'ask_user' ? undefined : { tries: 1, idempotency: 'none' };
  return { ...core, phase: 'waiting', waiting: { ...waiting, shown: { ...shown, objections: [] } }, approval, started };
}

/** The chat kept where its prompts were in this namespace. */
const CHAT = 'plugin/runchart-chat';
const NOTE =
  /^(\[(Go on\.\]$|The outcome of the call to |The approver edited the arguments of |About your call to )|The output was not accepted: )/;

interface ChatTurn {
  readonly id: string;
  readonly digest: string;
  /** It is in the first user message from this number on, or else still in the inbox. */
  readonly from: number;
  readonly start: number;
  readonly end: number;
}

function marksOf({ messages, inbox, namespaces }: TranscriptV1): Mark[] {
  const turns = (namespaces.find(({ id }) => id === CHAT)?.value ?? []) as Json as unknown as ChatTurn[];
  const marks: Mark[] = [];
  let next = 0;
  for (const [index, { role, content }] of [...messages, { role: 'user', content: inbox } as Message].entries()) {
    const message = index < messages.length ? index : undefined;
    for (let start = 0; role === 'user' && start < content.length; start++) {
      const [turn, part] = [turns[next], content[start]];
      if (turn && turn.from <= index && turn.start === start) {
        marks.push({ message, start, end: turn.end, promptId: `${turn.digest} ${turn.id}` });
        start = Math.max(start, turn.end - 1);
        next++;
      } else if (part?.type === 'text' && NOTE.test(part.text)) marks.push({ message, start, end: start + 1 });
    }
  }
  return marks;
}

const hasActed = ({ calls }: TranscriptV1, subagents: StateV1['subagents']): boolean =>
  calls.some(({ id, outcome, started }) => {
    const below = subagents[id];
    return below ? hasActed(below, subagents) : outcome === 'ok' && started?.idempotency !== 'read-only';
  });

/** Version 1 did not say where its turn began. It was no later than this, since each reply took a request. */
function turnFromOf({ messages, turn }: TranscriptV1): number {
  const replies = messages.flatMap(({ role }, index) => (role === 'assistant' ? index : []));
  return (replies.at(-turn.usage.requests - 1) ?? -1) + 1;
}

function transcriptOf(transcript: TranscriptV1, subagents: StateV1['subagents']): object {
  const { turn, messages, openFrom, inbox, calls, namespaces, outputAt } = transcript;
  return {
    turn: { ...turn, usage: { ...NO_USAGE, ...turn.usage } },
    messages,
    calls: calls.map((call) => {
      const below = call.outcome && call.outcome !== 'ok' && subagents[call.id];
      return below && hasActed(below, subagents) ? { ...callOf(call), partial: true } : callOf(call);
    }),
    openFrom,
    inbox,
    marks: marksOf(transcript),
    turnFrom: turnFromOf(transcript),
    withheld: [],
    namespaces: namespaces.filter(({ id }) => id !== CHAT),
    output: outputAt === undefined ? undefined : { message: outputAt },
  };
}

/** The JSON of a version 1 state in the current format. It throws if the state is damaged. */
export function fromVersion1(value: unknown): string {
  const state = value as StateV1;
  const { format, threadId, owner, revision, usage, stored } = state;
  const subagents = Object.fromEntries(
    Object.entries(state.subagents).map(([id, each]) => [id, transcriptOf(each, state.subagents)]),
  );
  const calls = [state, ...Object.values(state.subagents)].flatMap((each) => each.calls.slice(each.openFrom));
  const underPolicy = calls.some((call) => call.underPolicy) || undefined;
  const head = {
    format,
    version: FORMAT_VERSION,
    threadId,
    owner,
    revision,
    usage: { ...NO_USAGE, ...usage },
    underPolicy,
    stored,
  };
  return JSON.stringify({ ...head, ...transcriptOf(state, state.subagents), subagents });
}

/** A store kept a version 1 state as `thread` and as parts named `<sub-agent's call id, or nothing>/<list>/<index>`. */
export function assembleVersion1(parts: readonly (readonly [key: string, json: string])[]): unknown {
  const transcripts = new Map<string, Record<string, unknown>>();
  let head: object | undefined;
  for (const [key, json] of parts) {
    const [, scope, list = '', index] = /^(.*)\/(head|messages|calls|namespaces)\/(\d+)$/.exec(key) ?? [];
    if (key === 'thread') head = JSON.parse(json);
    if (scope === undefined || Number(index) >= parts.length) continue;
    const transcript = transcripts.get(scope) ?? { messages: [], calls: [], namespaces: [] };
    transcripts.set(scope, transcript);
    if (list === 'head') Object.assign(transcript, JSON.parse(json));
    else (transcript[list] as unknown[])[Number(index)] = JSON.parse(json);
  }
  const root = transcripts.get('');
  transcripts.delete('');
  return { ...head, ...root, subagents: Object.fromEntries(transcripts) };
}
