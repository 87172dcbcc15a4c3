import type { Finish } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import { MAX_CALLS_PER_STEP } from '../../base/limits.ts';
import { hasSubstance, historyPart, legalName, parseArguments, withOptions } from '../../model/reply.ts';
import type { Content, Generation } from '../../model/spec.ts';
import { newCallId } from '../../thread/call-id.ts';
import type { CallRecord } from '../../thread/format.ts';
import {
  type AssistantPart,
  isLocalCall,
  LEGAL_ID,
  leftOut,
  type ToolCallPart,
  textOf,
} from '../../thread/messages.ts';
import { ticketsOf } from '../call/live-call.ts';
import type { LiveRun } from './live-run.ts';
import { proposeOutput } from './output.ts';

type ToolCall = Extract<Content, { type: 'tool-call' }>;
type Problem = CallRecord['problem'];

/** With less room than this left in the Thread, new calls are refused. */
const ROOM_FOR_CALLS = 1024 * 1024;
/** What the record and the error of one call take at most, when the call is refused. */
const REFUSED_CALL_BYTES = 2048;

const CUT_OFF =
  'the reply was cut off by the output token limit, so none of its calls ran. Send them again, with less in one reply';
const TOO_MANY = `one reply may make at most ${MAX_CALLS_PER_STEP} calls, and those after that were not run`;
const FULL = 'the conversation is near its size limit of 64 MiB, so no more calls can be made. Give your final answer';

/** Anything but a plausible count is a provider's mistake, and would spoil the saved totals. */
const tokens = (count = 0): number => (count > 0 && count < 2 ** 32 ? Math.round(count) : 0);

export function countTokens(run: LiveRun, generation: Generation | undefined) {
  const usage = generation?.usage;
  const counted = {
    requests: 0,
    toolCalls: 0,
    inputTokens: tokens(usage?.inputTokens?.total),
    outputTokens: tokens(usage?.outputTokens?.total),
  };
  run.count(counted);
  return counted;
}

/** A reply on its way into history. */
interface Draft {
  readonly content: AssistantPart[];
  readonly records: CallRecord[];
  /** What is wrong with the first call to the output tool. */
  outputProblem: string | undefined;
}

function usedIds(run: LiveRun): Set<string> {
  if (run.toolCallIds) return run.toolCallIds;
  const ids = new Set<string>();
  for (const { content } of run.transcript.messages) {
    for (const part of content) if (part.type === 'tool-call') ids.add(part.toolCallId);
  }
  run.toolCallIds = ids;
  return ids;
}

function unknownTool(run: LiveRun, name: string, offered: ReadonlySet<string> | undefined): Problem {
  const names = [...(offered ?? run.bound.catalog.declarations.map((declaration) => declaration.name))];
  const list = names.length === 0 ? 'There are no tools' : `The tools are: ${names.join(', ').slice(0, 1000)}`;
  return { code: 'unknown_tool', message: `there is no tool named '${name.slice(0, 100).toWellFormed()}'. ${list}` };
}

function addCall(
  run: LiveRun,
  draft: Draft,
  call: ToolCall,
  refusal: string | undefined,
  offered?: ReadonlySet<string>,
): void {
  const { content, records } = draft;
  const name = String(call.toolName);
  const isOutput = name === run.blueprint.outputTool?.name;
  const entry = offered?.has(name) === false ? undefined : run.bound.catalog.entries.get(name);
  const tool = entry ? name : legalName(call.toolName);
  const toolId = entry?.id ?? `unknown/${tool}`;
  const { input, problem: unreadable } = parseArguments(refusal === FULL && !isOutput ? '' : call.input);
  const id = newCallId(run.world.newId('call'), run.threadId, toolId, tool, input);

  const used = usedIds(run);
  const given = call.toolCallId;
  const toolCallId = typeof given === 'string' && LEGAL_ID.test(given) && !used.has(given) ? given : id;
  used.add(toolCallId);
  const isFirstOutput = isOutput && !content.some((part) => isLocalCall(part) && part.toolName === name);
  content.push(withOptions<ToolCallPart>({ type: 'tool-call', toolCallId, toolName: tool, input }, call));
  if (isFirstOutput)
    draft.outputProblem = refusal === CUT_OFF ? refusal : unreadable && `its arguments cannot be read: ${unreadable}`;
  if (isOutput) return;

  const record: CallRecord = { id, tool, toolId, message: run.transcript.messages.length, part: content.length - 1 };
  let problem: Problem;
  if (refusal) problem = { code: 'call_refused', message: refusal };
  else if (entry === undefined || entry.tool.kind === 'provider') problem = unknownTool(run, name, offered);
  else if (unreadable) problem = { code: 'invalid_arguments', message: `its arguments cannot be read: ${unreadable}` };
  records.push(problem ? { ...record, problem } : record);
}

/** A provider that wants approval for a call of its own gets it through an ordinary Call. */
function addApproval(run: LiveRun, { content, records }: Draft, approvalId: string, toolCallId: string): void {
  const index = content.findIndex(
    (part) => part.type === 'tool-call' && part.providerExecuted && part.toolCallId === toolCallId,
  );
  if (index < 0 || records.some((record) => record.part === index)) return;
  const { toolName, input } = content[index] as ToolCallPart;
  const tool = String(toolName).slice(0, 64).toWellFormed();
  const toolId = run.bound.catalog.entries.get(tool)?.id ?? `provider/${tool}`;
  const id = newCallId(run.world.newId('call'), run.threadId, toolId, tool, input);
  records.push({ id, tool, toolId, message: run.transcript.messages.length, part: index, approvalId });
  records.sort((a, b) => a.part - b.part);
}

function draftOf(
  run: LiveRun,
  generation: Generation,
  finish: Finish,
  isFull: boolean,
  offered?: ReadonlySet<string>,
): Draft {
  const draft: Draft = { content: [], records: [], outputProblem: undefined };
  // Anthropic refuses a message whose only text is blank. Beside real text, blank parts space its citations.
  const saysSomething = generation.content.some((item) => item.type === 'text' && item.text.trim() !== '');
  let calls = 0;
  for (const item of generation.content) {
    if (finish === 'filtered' && item.type !== 'text') continue;
    if (item.type === 'text' && !saysSomething && !item.providerMetadata) continue;
    if (item.type === 'tool-call' && !item.providerExecuted) {
      const refusal =
        finish === 'cutOff' ? CUT_OFF : isFull ? FULL : calls >= MAX_CALLS_PER_STEP ? TOO_MANY : undefined;
      // Each refused call costs a result, so a reply that runs far past the limit is not kept whole.
      if (calls++ < 2 * MAX_CALLS_PER_STEP) addCall(run, draft, item, refusal, offered);
    } else if (item.type === 'tool-approval-request') addApproval(run, draft, item.approvalId, item.toolCallId);
    else {
      const part = historyPart(item);
      if (part?.type === 'tool-call') usedIds(run).add(part.toolCallId);
      if (part)
        draft.content.push(isFull && 'mediaType' in part ? leftOut(part, 'the Thread is near its size limit') : part);
    }
  }
  return draft;
}

/** Puts a reply that finished into history, makes a record for each of its calls, and reports it. */
export function takeReply(run: LiveRun, generation: Generation, finish: Finish, offered?: ReadonlySet<string>): void {
  const { transcript, thread } = run;
  const fits = ({ content, records }: Draft): boolean => thread.size.fits(content, records.length * REFUSED_CALL_BYTES);
  let draft = draftOf(run, generation, finish, !thread.size.hasRoom(ROOM_FOR_CALLS), offered);
  const isTooLarge = !fits(draft);
  if (isTooLarge) {
    run.toolCallIds = undefined;
    draft = draftOf(run, generation, finish, true, offered);
  }
  const { content, records } = draft;
  run.attempt = undefined;
  run.tries = 0;
  run.text = textOf(content);
  const { inputTokens, outputTokens } = countTokens(run, generation);
  if (isTooLarge && !fits(draft)) {
    run.fault(
      new RunchartError(
        'state_limit',
        'The Thread has reached the limit of 64 MiB, so the reply was not kept. Start a new Thread.',
      ),
    );
    return;
  }

  const index = content.some(hasSubstance) ? transcript.messages.length : -1;
  if (index >= 0) transcript.addMessage({ role: 'assistant', content });
  for (const record of records) transcript.setCall(transcript.calls.length, record);
  const hasOutputCall =
    records.length === 0 && proposeOutput(run, index, draft.outputProblem, generation.structuredOutputText);

  for (const { type, feature, details, message } of generation.warnings ?? []) {
    run.warn(`The provider warns: ${message ?? [type, feature, details].filter(Boolean).join(': ')}`);
  }
  run.emit?.({
    type: 'reply',
    step: run.step,
    content: copyPlain(content, false),
    sources: generation.content.filter((item) => item.type === 'source'),
    finishReason: generation.finishReason?.unified ?? 'other',
    usage: { inputTokens, outputTokens },
    providerMetadata: generation.providerMetadata,
  });
  run.report({
    type: 'replied',
    finish,
    hasOutputCall,
    tickets: ticketsOf(run),
    left: run.allowance(),
  });
}
