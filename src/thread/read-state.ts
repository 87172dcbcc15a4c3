import { isA, messageOf, RunchartError } from '../base/errors.ts';
import { boundedCopy, isObject, wellFormedJson } from '../base/json.ts';
import { MAX_STATE_BYTES, MAX_STATE_DEPTH } from '../base/limits.ts';
import { type Vouches, withoutAuthority } from './authority.ts';
import { sealFits, stepIdOf, waitContent } from './call-id.ts';
import {
  type CallRecord,
  FORMAT,
  FORMAT_VERSION,
  type PartAt,
  type ThreadState,
  type TranscriptState,
} from './format.ts';
import { isLocalCall, LEGAL_ID, LEGAL_NAME, type Message, type ToolCallPart } from './messages.ts';
import { fromVersion1 } from './migrate.ts';
import { issueIn } from './schema.ts';
import { ownWaitOf, waitOf } from './thread.ts';

export interface SizedState {
  readonly state: ThreadState;
  /** At least the size of its JSON. */
  readonly bytes: number;
}

export function damaged(problem: string): never {
  throw new RunchartError('invalid_state', `The state is damaged: ${problem}. Pass it exactly as it was saved.`);
}

/** Whether a message holds one result for each of these calls, in their order, and no other. */
function answersExactly({ role, content }: Message, calls: readonly ToolCallPart[]): boolean {
  let answered = 0;
  for (const part of role === 'tool' ? content : []) {
    if (part.type !== 'tool-result') continue;
    const call = calls[answered++];
    if (call?.toolCallId !== part.toolCallId || call.toolName !== part.toolName) return false;
  }
  return answered === calls.length;
}

function checkHistory({ messages, calls, openFrom }: TranscriptState, at: string): void {
  const seen = new Set<string>();
  let unanswered: ToolCallPart[] = [];
  for (let index = 0; index < messages.length; index++) {
    const message = messages[index] as Message;
    if (!answersExactly(message, unanswered)) {
      damaged(`${at}messages.${index} does not hold exactly the results of the calls before it`);
    }
    unanswered = [];
    for (const part of message.content) {
      if (!isLocalCall(part)) continue;
      if (!LEGAL_ID.test(part.toolCallId) || seen.has(part.toolCallId) || !LEGAL_NAME.test(part.toolName)) {
        damaged(`${at}messages.${index} has a call with an illegal name, or an illegal or repeated id`);
      }
      seen.add(part.toolCallId);
      unanswered.push(part);
    }
  }
  if (unanswered.length > 0 && openFrom >= calls.length) damaged(`the last of ${at}messages has calls without results`);
}

function checkSeals(threadId: string, call: CallRecord, ownFits: boolean): void {
  const [id, shown] = [waitOf(call)?.id, ownWaitOf(call)?.shown];
  if (ownFits && (id === undefined || (shown && sealFits(id, threadId, call, waitContent(call, shown))))) return;
  throw new RunchartError(
    'unknown_call',
    `The call ${call.id} to '${call.tool}' was altered after it was saved, so nothing was run. Resume from the state as it was saved.`,
  );
}

function checkSteps({ threadId }: ThreadState, call: CallRecord, steps: readonly CallRecord[], ids: Set<string>): void {
  const needsValues = call.phase !== 'ended' || call.unfinished;
  for (const [index, each] of steps.entries()) {
    const { id, step, tool, toolId, message, part } = each;
    const isOfCall = tool === call.tool && toolId === call.toolId && message === call.message && part === call.part;
    const lacksValue = needsValues && each.phase === 'ended' && !each.result;
    if (!step || !isOfCall || lacksValue || ids.has(id)) damaged(`bodies.${call.id}.${index} does not fit its call`);
    ids.add(id);
    if (needsValues) checkSeals(threadId, each, id === stepIdOf(threadId, call, step));
  }
}

function checkCalls(state: ThreadState, transcript: TranscriptState, at: string, ids: Set<string>): void {
  const { messages, calls, openFrom, output } = transcript;
  const { from = 0, earlier = [], current = [] } = transcript.compaction ?? {};
  const isPrompt = ([message, part]: PartAt) =>
    messages[message]?.role === 'user' && part < messages[message].content.length;
  if (from > messages.length || ![...earlier, ...current].every(isPrompt))
    damaged(`${at}compaction does not fit its messages`);
  if (openFrom > calls.length) damaged(`${at}openFrom is past the last call`);
  if (output && 'message' in output && output.message >= 0 && messages[output.message]?.role !== 'assistant')
    damaged(`${at}output does not point to a reply`);
  for (let index = 0; index < calls.length; index++) {
    const call = calls[index] as CallRecord;
    const part = messages[call.message]?.content[call.part];
    if (part?.type !== 'tool-call' || ids.has(call.id)) damaged(`${at}calls.${index} is repeated or points to no call`);
    ids.add(call.id);
    const consistent =
      index < openFrom
        ? call.phase === 'ended' || call.reopened
        : call.message === messages.length - 1 &&
          (index === openFrom || call.part > (calls[index - 1] as CallRecord).part) &&
          (call.phase !== 'ended' || call.result !== undefined) &&
          isLocalCall(part) === (call.approvalId === undefined) &&
          (waitOf(call)?.for !== 'subagent' || Object.hasOwn(state.subagents, call.id));
    if (!consistent || call.step) damaged(`${at}calls.${index} does not fit its step`);
    if (call.phase !== 'ended' || call.unfinished)
      checkSeals(state.threadId, call, sealFits(call.id, state.threadId, call, part.input));
    const steps = state.bodies && Object.hasOwn(state.bodies, call.id) ? state.bodies[call.id] : undefined;
    if (steps?.length) checkSteps(state, call, steps, ids);
    // With no steps to go on from, its body would do them all again.
    else if (waitOf(call)?.for === 'step' || (call.phase === 'ended' && call.unfinished === 'yes'))
      damaged(`bodies.${call.id} is missing`);
  }
}

const tooLarge = (): RunchartError =>
  new RunchartError('state_limit', 'The state is larger than the limit of 64 MiB. Start a new Thread.');

/** Refuses a value that is too deep or plainly too large, before anything has copied it. Returns what is `left`. */
export function checkExtent(value: unknown, left = MAX_STATE_BYTES, depth = MAX_STATE_DEPTH): number {
  let rest = left - (typeof value === 'string' ? value.length : 2);
  if (rest < 0) throw tooLarge();
  if (typeof value !== 'object' || value === null) return rest;
  if (depth === 0) damaged(`it is not JSON of at most ${MAX_STATE_DEPTH} levels`);
  for (const item of Array.isArray(value) ? value : Object.values(value)) rest = checkExtent(item, rest, depth - 1);
  return rest;
}

/** Refuses what is not runchart's, or is of a version that this code does not know. */
export function checkVersion(value: unknown): 1 | typeof FORMAT_VERSION {
  if (!isObject(value) || value.format !== FORMAT) {
    throw new RunchartError(
      'invalid_state',
      "This is not a runchart state. Pass a result's `state`, parsed if you saved it as text.",
    );
  }
  const { version } = value;
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    throw new RunchartError(
      'invalid_state',
      `The state has format version ${version}, and this runchart reads up to ${FORMAT_VERSION}. Upgrade runchart.`,
    );
  }
  return version === 1 || version === FORMAT_VERSION ? version : damaged('it has no valid version');
}

function migrated(value: unknown): SizedState {
  let text: string;
  try {
    text = fromVersion1(value);
  } catch (error) {
    damaged(`it is not a whole state of version 1 (${messageOf(error)})`);
  }
  return checkState(JSON.parse(text), Buffer.byteLength(text));
}

/** Checks a state that has just been parsed from JSON, that nobody else holds, and whose extent is known. */
export function checkState(value: unknown, bytes: number): SizedState {
  if (checkVersion(value) === 1) return migrated(value);
  const issue = issueIn(value as object);
  if (issue) damaged(`${issue.path.join('.')}: ${issue.message}`);

  const state = value as unknown as ThreadState;
  const ids = new Set<string>();
  const transcripts: [string, TranscriptState][] = [['', state]];
  for (const [id, subagent] of Object.entries(state.subagents)) transcripts.push([`subagents.${id}.`, subagent]);
  for (const [at, transcript] of transcripts) {
    checkCalls(state, transcript, at, ids);
    checkHistory(transcript, at);
  }
  for (const id in state.subagents) if (!ids.has(id)) damaged(`subagents.${id} belongs to no call`);
  for (const id in state.bodies) if (!ids.has(id)) damaged(`bodies.${id} belongs to no call`);
  return { state, bytes };
}

/** A private copy of a value as JSON would give it back, and at least the size of that JSON. */
function copyOf(given: unknown): [copy: unknown, bytes: number] {
  try {
    const [copy, bound] = boundedCopy(given, MAX_STATE_DEPTH, MAX_STATE_BYTES);
    if (bound < Infinity) return [copy, bound];
    checkExtent(given);
    const text = wellFormedJson(given);
    const bytes = Buffer.byteLength(text);
    if (bytes > MAX_STATE_BYTES) throw tooLarge();
    return [JSON.parse(text), bytes];
  } catch (error) {
    if (isA(error, RunchartError)) throw error;
    damaged(`it is not JSON (${messageOf(error).split('\n')[0]})`);
  }
}

/** A checked, private copy of a state that a host passed in. */
export function readState(given: unknown, vouches: Vouches = () => false): SizedState {
  const { state, bytes } = checkState(...copyOf(given));
  return { state: withoutAuthority(state, vouches), bytes };
}
