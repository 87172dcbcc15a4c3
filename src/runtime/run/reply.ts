import type { Finish } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import { MAX_CALLS_PER_STEP } from '../../base/limits.ts';
import { SEARCH_TOOL } from '../../builtin/tool-search.ts';
import { withGivenId } from '../../model/call-ids.ts';
import { hasSubstance, historyPart, legalName, parseExactly, withOptions } from '../../model/reply.ts';
import type { Content, Generation } from '../../model/spec.ts';
import { sealedId } from '../../thread/call-id.ts';
import type { NewCall } from '../../thread/facts.ts';
import type { Problem, Usage } from '../../thread/format.ts';
import {
  type AssistantPart,
  isLocalCall,
  LEGAL_ID,
  leftOut,
  type ToolCallPart,
  textOf,
} from '../../thread/messages.ts';
import { earlyIdOf } from '../call/early.ts';
import { openCallsFor } from '../call/open-call.ts';
import type { LiveRun } from '../live/live.ts';
import { allowanceOf } from './allowance.ts';
import { proposeOutput } from './output.ts';

/** A reply that has finished. */
export interface Reply {
  readonly generation: Generation;
  readonly finish: Finish;
  readonly usage: Usage;
  /** Of the request that gave it, if hooks may have made others too. */
  readonly inputTokens?: number | undefined;
  /** Set when a hook chose the tools for its request. */
  readonly offered?: ReadonlySet<string>;
}

type ToolCall = Extract<Content, { type: 'tool-call' }>;

/** With less room than this left in the Thread, new calls are refused. */
const ROOM_FOR_CALLS = 1024 * 1024;
/** What the record and the error of one call take at most, when the call is refused. */
const REFUSED_CALL_BYTES = 2048;

const CUT_OFF =
  'the reply was cut off by the output token limit, so none of its calls ran. Send them again, with less in one reply';
const TOO_MANY = `one reply may make at most ${MAX_CALLS_PER_STEP} calls, and those after that were not run`;
const FULL = 'the conversation is near its size limit of 64 MiB, so no more calls can be made. Give your final answer';

/** A reply on its way into history. */
interface Draft {
  readonly content: AssistantPart[];
  readonly calls: NewCall[];
  /** What is wrong with the first call to the output tool. */
  outputProblem: string | undefined;
}

function usedIds({ requests, workspace }: LiveRun): Set<string> {
  if (requests.toolCallIds) return requests.toolCallIds;
  const ids = new Set<string>();
  for (const { role, content } of workspace.transcript.messages) {
    if (role === 'assistant') for (const part of content) if (part.type === 'tool-call') ids.add(part.toolCallId);
  }
  requests.toolCallIds = ids;
  return ids;
}

function unknownTool({ workspace }: LiveRun, name: string, offered: Reply['offered']): Problem {
  const { declarations, entries } = workspace.bound.catalog;
  const all = [...(offered ?? declarations.map((declaration) => declaration.name))];
  const names = all.filter((each) => !entries.get(each)?.isDeferred);
  const more = all.length > names.length ? `. Find ${all.length - names.length} more with ${SEARCH_TOOL}` : '';
  const list = names.length === 0 ? 'There are no tools' : `The tools are: ${names.join(', ').slice(0, 1000)}`;
  return {
    code: 'unknown_tool',
    message: `there is no tool named '${name.slice(0, 100).toWellFormed()}'. ${list}${more}`,
  };
}

function addCall(
  run: LiveRun,
  draft: Draft,
  call: ToolCall,
  refusal: string | undefined,
  offered: Reply['offered'],
): void {
  const { content, calls } = draft;
  const { blueprint, world, threadId } = run.setup;
  const name = String(call.toolName);
  const isOutput = name === blueprint.outputTool?.name;
  const entry = offered?.has(name) === false ? undefined : run.workspace.bound.catalog.entries.get(name);
  const tool = entry ? entry.tool.name : legalName(call.toolName);
  const toolId = entry?.id ?? `unknown/${tool}`;
  const { input, problem: unreadable } = parseExactly(refusal === FULL && !isOutput ? '' : call.input);
  const earlyId = refusal === undefined && entry ? earlyIdOf(run, call) : undefined;
  const id = earlyId ?? sealedId(world.newId('call'), threadId, { toolId, tool }, input);

  const used = usedIds(run);
  const given = call.toolCallId;
  const toolCallId = typeof given === 'string' && LEGAL_ID.test(given) && !used.has(given) ? given : id;
  used.add(toolCallId);
  const isFirstOutput = isOutput && !content.some((part) => isLocalCall(part) && part.toolName === name);
  const part = withOptions<ToolCallPart>({ type: 'tool-call', toolCallId, toolName: tool, input }, call);
  content.push(withGivenId(part, given, run.requests.modelId));
  if (isFirstOutput)
    draft.outputProblem = refusal === CUT_OFF ? refusal : unreadable && `its arguments cannot be read: ${unreadable}`;
  if (isOutput) return;

  const added: NewCall = { id, tool, toolId, part: content.length - 1 };
  let problem: Problem | undefined;
  if (refusal) problem = { code: 'call_refused', message: refusal };
  else if (entry === undefined || entry.tool.kind === 'provider') problem = unknownTool(run, name, offered);
  else if (unreadable) problem = { code: 'invalid_arguments', message: `its arguments cannot be read: ${unreadable}` };
  calls.push(problem ? { ...added, problem } : added);
}

/** A provider that wants approval for a call of its own gets it through an ordinary call. */
function addApproval(run: LiveRun, { content, calls }: Draft, approvalId: string, toolCallId: string): void {
  const part = content.findIndex(
    (each) => each.type === 'tool-call' && each.providerExecuted && each.toolCallId === toolCallId,
  );
  if (part < 0 || calls.some((call) => call.part === part)) return;
  const { toolName, input } = content[part] as ToolCallPart;
  const tool = String(toolName).slice(0, 64).toWellFormed();
  const toolId = run.workspace.bound.catalog.entries.get(tool)?.id ?? `provider/${tool}`;
  const id = sealedId(run.setup.world.newId('call'), run.setup.threadId, { toolId, tool }, input);
  calls.push({ id, tool, toolId, part, approvalId });
  calls.sort((a, b) => a.part - b.part);
}

function draftOf(run: LiveRun, { generation, finish, offered }: Reply, isFull: boolean): Draft {
  const draft: Draft = { content: [], calls: [], outputProblem: undefined };
  // Anthropic refuses a message whose only text is blank. Beside real text, blank parts space its citations.
  const saysSomething = generation.content.some((item) => item.type === 'text' && item.text.trim() !== '');
  let count = 0;
  for (const item of generation.content) {
    if (finish === 'filtered' && item.type !== 'text') continue;
    if (item.type === 'text' && !saysSomething && !item.providerMetadata) continue;
    if (item.type === 'tool-call' && !item.providerExecuted) {
      const refusal =
        finish === 'cutOff' ? CUT_OFF : isFull ? FULL : count >= MAX_CALLS_PER_STEP ? TOO_MANY : undefined;
      // Each refused call costs a result, so a reply that runs far past the limit is not kept whole.
      if (count++ < 2 * MAX_CALLS_PER_STEP) addCall(run, draft, item, refusal, offered);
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

/** The reply as history will keep it, which is less than all of it in a Thread that is nearly full. */
function fittedDraft(run: LiveRun, reply: Reply): [draft: Draft, fits: boolean] {
  const { size } = run.workspace.thread;
  const fits = ({ content, calls }: Draft): boolean => size.fits(content, calls.length * REFUSED_CALL_BYTES);
  const whole = draftOf(run, reply, !size.hasRoom(ROOM_FOR_CALLS));
  if (fits(whole)) return [whole, true];
  run.requests.toolCallIds = undefined;
  const reduced = draftOf(run, reply, true);
  return [reduced, fits(reduced)];
}

const tokensOf = ({ requests, toolCalls, ...tokens }: Usage) => tokens;

/** Puts a reply into history, with a record for each of its calls, and reports it. */
export function takeReply(run: LiveRun, reply: Reply): void {
  const { workspace, reporter, link } = run;
  const { generation, finish, usage } = reply;
  const [{ content, calls, outputProblem }, fits] = fittedDraft(run, reply);
  run.tally.text = textOf(content);
  if (!fits) {
    const message = 'The Thread has reached the limit of 64 MiB, so the reply was not kept. Start a new Thread.';
    link.fault(new RunchartError('state_limit', message));
    return;
  }

  const isKept = content.some(hasSubstance);
  const source = { message: isKept ? workspace.transcript.messages.length : -1 };
  workspace.record({ type: 'reply', content: isKept ? content : [], calls, finish });
  const hasOutputCall =
    calls.length === 0 &&
    proposeOutput(run, { source, problem: outputProblem, nativeText: generation.structuredOutputText });

  for (const { type, feature, details, message } of generation.warnings ?? []) {
    reporter.warn(`The provider warns: ${message ?? [type, feature, details].filter(Boolean).join(': ')}`);
  }
  reporter.emit?.({
    type: 'reply',
    step: run.requests.step,
    content: copyPlain(content, false),
    sources: generation.content.filter((item) => item.type === 'source'),
    finishReason: generation.finishReason?.unified ?? 'other',
    usage: tokensOf(usage),
    providerMetadata: generation.providerMetadata,
  });
  link.scope.report({ type: 'replied', finish, hasOutputCall, calls: openCallsFor(run), left: allowanceOf(run) });
}
