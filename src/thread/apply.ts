import { applyToCall, inPhase, markHeard, RECORD_BYTES, setCall } from './apply-call.ts';
import { unfinishedIn } from './body.ts';
import { withResultsCleared, withWeightShed } from './compacted.ts';
import type { Fact, TranscriptFact } from './facts.ts';
import {
  addUsage,
  type CallRecord,
  type Compaction,
  type EndedCall,
  type Mark,
  NEW_TURN,
  NO_USAGE,
  type OutputSource,
  type StepResult,
  type Turn,
  type Usage,
} from './format.ts';
import { isLocalCall, type Message, type ToolMessage, type ToolOutput, textPart, type UserPart } from './messages.ts';
import { outputText } from './results.ts';
import { type CallRef, hasOpenStep, isInDoubt, type Thread, type Transcript, type Writable } from './thread.ts';

type Draft = Writable<Transcript>;
type FactOf<Type> = Extract<TranscriptFact, { type: Type }>;

const ONE_REQUEST: Usage = { ...NO_USAGE, requests: 1 };

/** What a fact adds to the usage of its transcript's turn, of those above it, and of the Thread. */
export function usageIn(fact: Fact): Usage | undefined {
  if (fact.type === 'request') return fact.usage;
  if (fact.type === 'request-start') return fact.attempt === 1 ? ONE_REQUEST : undefined;
  if (fact.type !== 'step-start') return undefined;
  return { ...NO_USAGE, toolCalls: fact.calls };
}

function count(thread: Writable<Thread>, transcript: Draft, usage: Usage): void {
  thread.usage = addUsage(thread.usage, usage);
  for (let each: Draft | undefined = transcript; each; each = each.parent?.transcript) {
    const { failingSteps, failingTools, failingOutputs } = each.turn;
    each.turn = { usage: addUsage(each.turn.usage, usage), failingSteps, failingTools, failingOutputs };
  }
}

function setMessage(thread: Thread, transcript: Draft, index: number, message: Message, addedAtMost?: number): void {
  thread.size.add(message, transcript.messages[index], addedAtMost);
  (transcript.messages as Message[])[index] = message;
}

function setOutput(thread: Thread, transcript: Draft, output: OutputSource | undefined): void {
  if (output || transcript.output) thread.size.add(output ?? null, transcript.output);
  transcript.output = output;
}

/** Queues a prompt or a note. It cannot go into history while a step's results are missing. */
function post(thread: Thread, transcript: Draft, parts: readonly UserPart[], mark?: Pick<Mark, 'promptId'>): void {
  const start = transcript.inbox.length;
  transcript.inbox = transcript.inbox.concat(parts);
  thread.size.add(parts);
  if (mark === undefined) return;
  (transcript.marks as Mark[]).push({ start, end: start + parts.length, ...mark });
  thread.size.add({ ...transcript.marks.at(-1), message: Number.MAX_SAFE_INTEGER });
}

function deliverInbox(thread: Thread, transcript: Draft): void {
  if (transcript.inbox.length === 0 || hasOpenStep(transcript)) return;
  const message = transcript.messages.length;
  const marks = transcript.marks as Mark[];
  for (let index = marks.length - 1; index >= 0 && marks[index]?.message === undefined; index--) {
    marks[index] = { ...(marks[index] as Mark), message };
  }
  setMessage(thread, transcript, message, { role: 'user', content: transcript.inbox }, RECORD_BYTES);
  thread.size.add([], transcript.inbox, 0);
  transcript.inbox = [];
}

function addReply(thread: Thread, transcript: Draft, { content, calls }: FactOf<'reply'>): void {
  if (content.length === 0) return;
  const message = transcript.messages.length;
  setMessage(thread, transcript, message, { role: 'assistant', content }, RECORD_BYTES + thread.size.boundOf(content));
  for (const { id, tool, toolId, part, approvalId, problem } of calls) {
    const record = inPhase({ id, tool, toolId, message, part, approvalId }, 'active');
    if (problem) record.problem = problem;
    const ref = { transcript, index: transcript.calls.length };
    (thread.open as Map<string, CallRef>).set(id, ref);
    setCall(thread, ref, record, problem || approvalId ? undefined : RECORD_BYTES + 6 * toolId.length);
  }
}

function withFailures(turn: Turn, failing: readonly string[]): Turn {
  if (failing.length === 0) return turn.failingSteps === 0 ? turn : { ...turn, failingSteps: 0, failingTools: [] };
  const before = new Map(turn.failingTools);
  const failingTools = [...new Set(failing)].map((name) => [name, (before.get(name) ?? 0) + 1] as const);
  return { ...turn, failingSteps: turn.failingSteps + 1, failingTools };
}

/** Moves the results of the open step into one message, in the order of the calls. */
function closeStep(thread: Thread, transcript: Draft, { outputs, finish }: FactOf<'step-end'>): void {
  const { calls, messages, turn } = transcript;
  const open = thread.open as Map<string, CallRef>;
  const content: ToolMessage['content'][number][] = [];
  const failing: string[] = [];
  const parts = (messages.at(-1) as Message).content;
  let index = transcript.openFrom;
  for (let at = 0; at < parts.length; at++) {
    const part = parts[at];
    if (part?.type !== 'tool-call') continue;
    const { toolCallId, toolName } = part;
    const given = outputs && Object.hasOwn(outputs, toolCallId) ? outputs[toolCallId] : undefined;
    const record = calls[index] as EndedCall | undefined;
    if (record?.part !== at) {
      if (isLocalCall(part)) content.push({ type: 'tool-result', toolCallId, toolName, output: given as ToolOutput });
      continue;
    }
    const { approvalId, outcome, partial, settled, unheard, unfinished, cleared, approval } = record;
    const result = record.result as StepResult;
    const output = given ?? result.output;
    if (approvalId === undefined) content.push({ type: 'tool-result', toolCallId, toolName, output });
    else if (outcome === 'ok') content.push({ type: 'tool-approval-response', approvalId, approved: true });
    else content.push({ type: 'tool-approval-response', approvalId, approved: false, reason: outputText(output) });
    if (result.correctable) failing.push(record.tool);

    const closed = inPhase(record, 'ended');
    closed.outcome = outcome;
    if (partial) closed.partial = true;
    if (settled) closed.settled = true;
    if (unheard) closed.unheard = true;
    if (unfinished) closed.unfinished = unfinished;
    if (cleared) closed.cleared = true;
    if (approval) closed.approval = approval;
    setCall(thread, open.get(record.id) as CallRef, closed, 0);
    open.delete(record.id);
    index++;
  }
  setMessage(thread, transcript, messages.length, { role: 'tool', content }, outputs ? undefined : RECORD_BYTES);
  transcript.openFrom = calls.length;
  transcript.turn = withFailures(turn, failing);
  if (transcript.turn !== turn) thread.size.add(transcript.turn.failingTools, turn.failingTools);
  if (finish) setOutput(thread, transcript, finish);
}

function judgeOutput(thread: Thread, transcript: Draft, { verdict, source, results }: FactOf<'output'>): void {
  if (results && 'message' in source)
    setMessage(thread, transcript, source.message + 1, { role: 'tool', content: results });
  if (verdict === 'rejected')
    transcript.turn = { ...transcript.turn, failingOutputs: transcript.turn.failingOutputs + 1 };
  setOutput(thread, transcript, verdict === 'final' ? source : undefined);
}

function withhold(thread: Thread, transcript: Draft, { withheld }: FactOf<'withheld'>): void {
  transcript.withheld = [...transcript.withheld, withheld];
  thread.size.add(withheld);
  if (withheld.what !== 'approvals') return;
  // The provider ran these calls, if anyone did, and no reply has said so.
  for (let index = transcript.calls.length - 1; transcript.calls[index]?.message === withheld.message - 1; index--) {
    const record = transcript.calls[index] as EndedCall;
    if (record.approvalId !== undefined && record.outcome === 'ok')
      setCall(thread, { transcript, index }, { ...record, outcome: 'unknown' });
  }
}

function withoutValue(step: CallRecord): CallRecord {
  const { result: _, ...rest } = step as EndedCall;
  return rest;
}

/** The prompts that are still sent stay whole, and so do the arguments that a repeat would be compared with. */
function shed(
  thread: Thread,
  transcript: Draft,
  { from, cleared, earlier, current }: Omit<Compaction, 'summary' | 'text'>,
): void {
  const quoted = new Set([...earlier, ...current].map(([message]) => message));
  const inDoubt = new Set(transcript.calls.filter(isInDoubt).map(({ message }) => message));
  transcript.messages.slice(0, cleared).forEach((message, index) => {
    const rest =
      index < from && !quoted.has(index) ? withWeightShed(message, inDoubt.has(index)) : withResultsCleared(message);
    if (rest !== message) setMessage(thread, transcript, index, rest);
  });
  for (const { id, message } of transcript.calls) {
    const below = message < from && thread.subagent(id);
    if (below) shed(thread, below, { from: Infinity, cleared: Infinity, earlier: [], current: [] });
    const body = message < from && !thread.find(id) && thread.body(id);
    if (body)
      for (const [index, step] of body.calls.entries())
        setCall(thread, { transcript: body, index }, withoutValue(step));
  }
}

/** Makes one fact part of a Thread. Nothing else changes a Thread, and this decides nothing and reads no clock. */
export function apply(thread: Writable<Thread>, fact: Fact): void {
  const transcript = ('in' in fact && fact.in !== undefined ? thread.subagent(fact.in) : thread.root) as Draft;
  const usage = usageIn(fact);
  if (usage) count(thread, transcript, usage);

  switch (fact.type) {
    case 'owned':
      thread.owner = fact.owner;
      return;
    case 'run-start':
      thread.underPolicy = fact.underPolicy;
      thread.underReviewer = fact.underReviewer;
      thread.isUnattended = fact.unattended === true;
      if (fact.afterCrash) thread.crashes++;
      thread.revision++;
      return;
    case 'resumed':
      thread.revision++;
      return;
    case 'signal':
      thread.signals = [...thread.signals, fact.signal];
      thread.size.add(fact.signal);
      return;
    case 'remember':
      thread.remembered = [...thread.remembered, fact.remembered];
      thread.size.add(fact.remembered);
      return;
    case 'cancel':
      thread.isCancelling = true;
      return;
    case 'run-end':
      thread.crashes = 0;
      thread.isUnattended = fact.unattended === true;
      thread.isCancelling &&= fact.status !== 'cancelled' || unfinishedIn(thread).length > 0;
      return;
    case 'request':
    case 'step-start':
    case 'backoff':
      return;
    case 'prompt':
      if (fact.in === undefined) thread.isCancelling = false;
      if (!fact.steers) [transcript.turn, transcript.turnFrom] = [NEW_TURN, transcript.messages.length];
      post(thread, transcript, fact.content, fact.id === undefined ? undefined : { promptId: fact.id });
      setOutput(thread, transcript, undefined);
      return;
    case 'note':
      post(thread, transcript, [textPart(fact.text)], {});
      // A reply is no longer the answer once the model has news. What a tool finished with does not depend on it.
      if (transcript.output && 'message' in transcript.output) setOutput(thread, transcript, undefined);
      return;
    case 'request-start':
      if (thread.doubts) markHeard(thread, transcript);
      deliverInbox(thread, transcript);
      return;
    case 'reply':
      thread.crashes = 0;
      addReply(thread, transcript, fact);
      return;
    case 'step-end':
      closeStep(thread, transcript, fact);
      return;
    case 'output':
      judgeOutput(thread, transcript, fact);
      return;
    case 'turn-stopped':
      deliverInbox(thread, transcript);
      // A Run that is resumed without a prompt gets its corrections afresh, and keeps its usage.
      transcript.turn = { ...NEW_TURN, usage: transcript.turn.usage };
      return;
    case 'compacted':
      thread.size.add(fact.compaction, transcript.compaction);
      transcript.compaction = fact.compaction;
      return;
    case 'shed': {
      const compaction = transcript.compaction as Compaction;
      shed(thread, transcript, compaction);
      transcript.compaction = { ...compaction, isShed: true };
      return;
    }
    case 'withheld':
      withhold(thread, transcript, fact);
      return;
    case 'state': {
      const { namespace } = fact;
      const index = transcript.namespaces.findIndex(({ id }) => id === namespace.id);
      thread.size.add(namespace, transcript.namespaces[index]);
      transcript.namespaces =
        index < 0 ? [...transcript.namespaces, namespace] : transcript.namespaces.with(index, namespace);
      return;
    }
    default:
      applyToCall(thread, fact);
  }
}
