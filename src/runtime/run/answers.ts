import type { Answer } from '../../../machines/domain.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
import { canonical, copyJson, isObject, type Json, toJsonText } from '../../base/json.ts';
import type { Limits } from '../../base/limits.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import type { Catalog, Entry } from '../../define/catalog.ts';
import { ToolContent } from '../../define/content.ts';
import { describeIssues, type Validation } from '../../define/schema.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import { parseArguments } from '../../model/reply.ts';
import type { AnswerRecord, CallRecord, SavedAnswer, Waiting } from '../../thread/format.ts';
import { textPart } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import { type Place, recordAt, type Thread } from '../../thread/thread.ts';
import type { Transcript } from '../../thread/transcript.ts';
import { contentParts } from '../call/bound.ts';
import { checkFits } from './input.ts';

/** What answers are checked against. */
export interface Desk {
  readonly thread: Thread;
  /** Left out, it is the Thread's own. */
  readonly transcript?: Transcript;
  /** The tools of that transcript's agent. */
  readonly catalog: Catalog;
  /** Whether the catalog has all of them. If not, the Run that acts on an answer checks it again. */
  readonly complete: boolean;
  /** `undefined` when no Run is about to act on the answers. */
  readonly hasPolicy: boolean | undefined;
  readonly limits: Limits;
  readonly now: number;
}

export interface Accepted {
  readonly place: Place;
  readonly saved: SavedAnswer;
}

const COMMON = { type: is.oneOf('approve', 'deny', 'resolve', 'reject'), id: is.string, by: is.name };
const SHAPES: Record<string, Shape> = {
  approve: { ...COMMON, args: is.object },
  deny: { ...COMMON, reason: is.string },
  resolve: { ...COMMON, value: is.anything },
  reject: { ...COMMON, message: is.string },
};

export const EXPIRED = 'its approval expired';
const MAX_REASON_LENGTH = 8192;

export const shortReason = (reason: string | undefined): string | undefined =>
  reason?.slice(0, MAX_REASON_LENGTH).toWellFormed();

/** The limit in force now counts too, whatever the saved state says. */
export const deadlineOf = (waiting: Waiting, { approvalTtlMs }: Limits): number =>
  waiting.for === 'approval' ? Math.min(waiting.expiresAt ?? Infinity, waiting.since + approvalTtlMs) : Infinity;

const nameOf = ({ id, tool }: CallRecord): string => `The call ${id} to '${tool}'`;

function invalid(record: CallRecord, problem: string): never {
  throw new RunchartError(
    'invalid_answer',
    `${nameOf(record)} ${problem}. The answer was refused, and the call is as it was.`,
  );
}

/** Finds the call that an answer is for, if it can still take that answer. */
export function placeFor(thread: Thread, { id, type }: Pick<Answer, 'id' | 'type'>): Place {
  const place = thread.find(id);
  const record = place && recordAt(place);
  const settles = record?.outcome === 'unknown' && !record.settled && (type === 'resolve' || type === 'reject');
  if (place && settles) return place;
  if (!place || !record?.waiting || record.waiting.answer || record.waiting.for === 'subagent') {
    throw new RunchartError(
      'unknown_call',
      `No call with the id '${id.slice(0, 100)}' waits for an answer in this Thread. It may have been answered or closed already; read the Thread's pending calls again.`,
    );
  }
  const wantsApproval = record.waiting.for === 'approval';
  if (wantsApproval !== (type === 'approve' || type === 'deny')) {
    invalid(record, `waits for ${wantsApproval ? "'approve' or 'deny'" : "'resolve' or 'reject'"}, not '${type}'`);
  }
  return place;
}

/** The tool of a call, through any sub-agents. `undefined` if only a later Run can know it. */
function entryFor(desk: Desk, place: Place): Entry | undefined {
  let { catalog, complete } = desk;
  let entry: Entry | undefined;
  const path = desk.thread.pathTo(place);
  const from = path.findIndex(({ transcript }) => transcript === desk.transcript);
  for (const record of path.slice(Math.max(0, from)).map(recordAt)) {
    if (record.approvalId !== undefined) return undefined;
    entry = catalog.entries.get(record.tool);
    if (entry === undefined && !complete) return undefined;
    if (entry?.id !== record.toolId) {
      throw new RunchartError(
        'unknown_call',
        `${nameOf(record)} is open, but this agent has no such tool with the id '${record.toolId}'. Resume with an agent that has it, or send a new prompt.`,
      );
    }
    if (entry.tool.kind !== 'subagent') continue;
    const blueprint = blueprintFor((entry.tool as SubagentTool).agent);
    catalog = blueprint.fixedCatalog;
    complete = !blueprint.computesTools;
  }
  return entry;
}

async function validated(record: CallRecord, what: string, validate: () => Awaitable<Validation>): Promise<unknown> {
  const result = await (async () => validate())().catch((error) => ({ issues: [{ message: messageOf(error) }] }));
  return result.issues ? invalid(record, `cannot take ${what}: ${describeIssues(result.issues)}`) : result.value;
}

/** Checks that an open call can go on with this agent and these bindings, and with its answer if it has one. */
export async function checkResumable(
  desk: Desk,
  place: Place,
  answer = recordAt(place).waiting?.answer,
): Promise<void> {
  const record = recordAt(place);
  if (answer?.type === 'deny' || answer?.type === 'reject') return;
  if (!record.waiting && !record.approved) return;
  const tool = entryFor(desk, place)?.tool;
  if (record.underPolicy && desk.hasPolicy === false && (answer?.type === 'approve' || record.approved)) {
    throw new RunchartError(
      'policy_required',
      `${nameOf(record)} paused under a policy, and does not resume without one. Bind a policy.`,
    );
  }
  if (answer?.args && record.approvalId !== undefined)
    invalid(record, 'is run by the provider, so its arguments cannot be edited');
  if (answer === undefined || tool === undefined) return;

  const shown = record.waiting?.shown;
  const argsOf = (what: string) =>
    validated(record, what, () => tool.validate(copyJson(answer.args ?? place.transcript.argsOf(record))));
  if (answer.type === 'resolve') {
    const args = await argsOf('its arguments');
    if (!answer.content)
      await validated(
        record,
        'that value',
        () => tool.validateResult?.(copyJson(answer.value), args) ?? { value: null },
      );
  } else if (answer.args) await argsOf('those arguments');
  else if (shown && canonical(JSON.parse(toJsonText(await argsOf('its arguments')))) !== canonical(shown)) {
    throw new RunchartError(
      'unknown_call',
      `${nameOf(record)} would now run with other arguments than were shown: the state or the tool's schema has changed. To confirm them, approve with \`args\`.`,
    );
  }
}

function savedAnswer(record: CallRecord, answer: Answer, { now, limits }: Desk): SavedAnswer {
  const common = { type: answer.type, by: answer.by, at: now };
  try {
    if (answer.type === 'deny') return { ...common, reason: shortReason(answer.reason) };
    if (answer.type === 'reject') return { ...common, reason: shortReason(answer.message) };
    if (answer.type === 'resolve') {
      if (answer.value instanceof ToolContent) return { ...common, content: contentParts(answer.value.parts) };
      const { input, problem } = parseArguments(`{"value":${toJsonText(answer.value)}}`, Infinity);
      if (problem) throw new Error(problem);
      return { ...common, value: input.value as Json };
    }
    if (now >= deadlineOf(record.waiting as Waiting, limits)) return { type: 'deny', at: now, reason: EXPIRED };
    if (answer.args === undefined) return common;
    const { input, problem } = parseArguments(toJsonText(answer.args));
    if (problem) throw new Error(problem);
    return { ...common, args: input };
  } catch (error) {
    return invalid(record, `cannot take those values: ${messageOf(error).split('\n')[0]}`);
  }
}

/** Checks answers without changing anything: either all of them can be recorded, or it throws. */
export async function checkAnswers(desk: Desk, answers: readonly Answer[]): Promise<Accepted[]> {
  const seen = new Set<string>();
  const accepted = answers.map((answer, index): Accepted => {
    const shape = (isObject(answer) && Object.hasOwn(SHAPES, answer.type) && SHAPES[answer.type]) || COMMON;
    checkOptions('invalid_answer', `answers[${index}]`, answer, shape, ['type', 'id']);
    const place = placeFor(desk.thread, answer);
    if (seen.has(answer.id)) invalid(recordAt(place), 'has two answers in one list');
    seen.add(answer.id);
    return { place, saved: copyJson(savedAnswer(recordAt(place), answer, desk)) };
  });
  checkFits(
    desk.thread,
    accepted.map(({ saved }) => saved),
  );
  for (const { place, saved } of accepted) await checkResumable(desk, place, saved);
  return accepted;
}

/** What is kept of an answer once it has taken effect. */
export const answersWith = (record: CallRecord, { args, value, content, ...kept }: SavedAnswer): AnswerRecord[] => [
  ...(record.answers ?? []),
  kept,
];

export function recordAnswer(desk: Desk, { place, saved }: Accepted): void {
  const record = recordAt(place);
  if (record.waiting) {
    place.transcript.updateCall(place.index, { waiting: { ...record.waiting, answer: saved } });
    return;
  }
  place.transcript.updateCall(place.index, { settled: true, answers: answersWith(record, saved) });
  const text =
    saved.type === 'resolve'
      ? `It took effect. Its result: ${JSON.stringify(saved.value ?? null)}`
      : `It did not take effect: ${saved.reason ?? 'no reason was given'}`;
  const { output } = cut(textResult('text', text), desk.limits.resultBytes);
  const { toolCallId } = place.transcript.partOf(record);
  desk.thread.root.post([
    textPart(`[The outcome of the call to ${record.tool} (${toolCallId}) is now known. ${outputText(output)}]`),
  ]);
}
