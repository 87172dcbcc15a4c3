import { z } from 'zod';
import { isObject } from '../base/json.ts';
import { LEGAL_ID } from './messages.ts';

/** The shape of a saved state. It only checks: the state that is used is the one that was given. */
function stateSchema(): z.ZodType {
  const count = z.int().nonnegative();
  const object = z.custom(isObject, 'expected an object');
  const json = z.custom((value) => value !== undefined, 'expected a value');
  const string = z.string();
  const maybeString = string.optional();
  const flag = z.boolean().optional();
  const usage = z.object({
    requests: count,
    toolCalls: count,
    inputTokens: count,
    outputTokens: count,
    cacheReadTokens: count,
    cacheWriteTokens: count,
    reasoningTokens: count,
    cost: z.number().nonnegative().optional(),
  });
  const places = z.array(z.tuple([count, count]));

  const part = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
    z.object({ type: z.literal(type), providerOptions: z.record(string, object).optional(), ...shape });
  const fileOf = <Type extends string>(type: Type) =>
    part(type, { mediaType: string, data: maybeString, url: z.url().optional(), filename: maybeString }).refine(
      ({ data, url }) => (data === undefined) !== (url === undefined),
      'expected either data or url',
    );
  const text = part('text', { text: string });
  const file = fileOf('file');
  const userParts = z.array(z.discriminatedUnion('type', [text, file]));
  const output = z.discriminatedUnion('type', [
    z.object({ type: z.enum(['text', 'error-text']), value: string }),
    z.object({ type: z.enum(['json', 'error-json']), value: json }),
    z.object({ type: z.literal('content'), value: userParts }),
  ]);
  const result = part('tool-result', { toolCallId: string, toolName: string, output });
  const assistantPart = z.discriminatedUnion('type', [
    text,
    file,
    result,
    fileOf('reasoning-file'),
    part('reasoning', { text: string }),
    part('custom', { kind: string }),
    part('tool-call', { toolCallId: string, toolName: string, input: object, providerExecuted: flag }),
  ]);
  const approval = part('tool-approval-response', { approvalId: string, approved: z.boolean(), reason: maybeString });
  const message = z.discriminatedUnion('role', [
    z.object({ role: z.literal('user'), content: userParts.min(1) }),
    z.object({ role: z.literal('assistant'), content: z.array(assistantPart).min(1) }),
    z.object({ role: z.literal('tool'), content: z.array(z.discriminatedUnion('type', [result, approval])).min(1) }),
  ]);

  const answer = z.object({
    type: z.enum(['approve', 'deny', 'resolve', 'reject']),
    by: maybeString,
    at: z.number(),
    reason: maybeString,
    args: object.optional(),
    content: userParts.optional(),
    remember: flag,
  });
  const strings = z.array(string);
  const shown = z.object({ args: object.optional(), resources: strings.optional(), objections: strings });
  const wait = { since: z.number(), id: maybeString, reason: maybeString, answer: answer.optional() };
  const approvalWait = z.object({
    for: z.literal('approval'),
    ...wait,
    shown,
    expiresAt: z.number().optional(),
    underPolicy: flag,
    quorums: z.array(z.object({ needs: count, approvers: strings.optional() })).optional(),
    votes: z.array(answer).optional(),
  });
  const core = {
    id: string.regex(LEGAL_ID).startsWith('call_'),
    tool: string,
    toolId: string,
    message: count,
    part: count,
    approvalId: maybeString,
    verdict: z.object({ decision: z.enum(['allow', 'ask', 'deny']), by: string, reason: maybeString }).optional(),
    edit: object.optional(),
    answers: z.array(answer).optional(),
    started: z
      .object({
        tries: z.int().positive(),
        idempotency: z.enum(['none', 'read-only', 'key', 'steps']),
        key: maybeString,
        resources: strings.optional(),
        bound: strings.optional(),
      })
      .optional(),
    step: z
      .object({
        name: string,
        kind: z.enum(['work', 'undo', 'ask', 'event', 'timer']),
        hasUndo: flag,
        reconciles: flag,
        signal: string.optional(),
      })
      .optional(),
    unwinding: z.object({ outcome: z.enum(['failed', 'denied', 'cancelled']), code: string, text: string }).optional(),
    approval: approvalWait.optional(),
    reopened: flag,
    acknowledged: z.enum(['same', 'similar']).optional(),
  };
  const open = { ...core, outcome: z.undefined().optional() };
  const value = z.object({ value: json });
  const call = z.discriminatedUnion('phase', [
    z.object({
      phase: z.literal('active'),
      ...open,
      problem: z
        .object({ code: z.enum(['invalid_arguments', 'unknown_tool', 'call_refused']), message: string })
        .optional(),
    }),
    z.object({
      phase: z.literal('waiting'),
      ...open,
      waiting: z.discriminatedUnion('for', [
        approvalWait,
        z.object({ for: z.literal('client'), ...wait, shown }),
        z.object({ for: z.enum(['event', 'timer']), ...wait, shown, expiresAt: z.number().optional() }),
        z.object({ for: z.enum(['subagent', 'step']), ...wait, shown: z.undefined().optional() }),
      ]),
    }),
    z.object({
      phase: z.literal('ended'),
      ...core,
      outcome: z.enum(['ok', 'failed', 'denied', 'cancelled', 'unknown']),
      result: z
        .object({ output, bytes: count, cutFrom: count.optional(), correctable: flag, finish: value.optional() })
        .optional(),
      partial: flag,
      settled: flag,
      unheard: flag,
      unfinished: z.enum(['yes', 'astray']).optional(),
      cleared: flag,
      order: count.optional(),
    }),
  ]);

  const transcript = z.object({
    turn: z.object({
      usage,
      failingSteps: count,
      failingTools: z.array(z.tuple([string, count])),
      failingOutputs: count,
    }),
    messages: z.array(message),
    calls: z.array(call),
    openFrom: count,
    inbox: userParts,
    marks: z.array(z.object({ message: count.optional(), start: count, end: count, promptId: maybeString })),
    withheld: z.array(
      z.object({
        what: z.enum(['files', 'approvals', 'reasoning', 'items']),
        message: count,
        model: maybeString,
        ifPromptAt: count.optional(),
        file: count.optional(),
      }),
    ),
    namespaces: z.array(z.object({ id: string, version: count, value: json })),
    turnFrom: count,
    compaction: z
      .object({
        from: count,
        cleared: count,
        summary: string,
        earlier: places,
        current: places,
        text: string,
        isShed: flag,
      })
      .optional(),
    output: z.union([z.strictObject({ message: z.int().min(-1) }), z.strictObject({ value: json })]).optional(),
  });

  return transcript.extend({
    threadId: string.min(1),
    owner: maybeString,
    revision: count,
    usage,
    subagents: z.record(string, transcript),
    bodies: z.record(string, z.array(call)).optional(),
    signals: z.array(z.object({ name: string, value: json, at: z.number() })).optional(),
    remembered: z.array(z.object({ toolId: string, covers: strings, codes: strings, by: maybeString })).optional(),
    isCancelling: flag,
    crashes: count.optional(),
    underPolicy: flag,
    underReviewer: flag,
    unattended: flag,
    stored: flag,
    unsaved: maybeString,
    pausedIn: maybeString,
  });
}

/** Compiled, the schema is six times as fast. Compiling costs as much as checking this many messages without. */
const WORTH_COMPILING = 20_000;
/** What the rest of a state costs to check, in messages. */
const OF_A_STATE = 40;

let schema: z.ZodType | undefined;
let checked = 0;

/** The first thing that is wrong with the shape of a state. */
export function issueIn(state: { readonly messages?: unknown }): z.core.$ZodIssue | undefined {
  const wasCompiled = checked >= WORTH_COMPILING;
  checked += OF_A_STATE + (Array.isArray(state.messages) ? state.messages.length : 0);
  schema ??= stateSchema();
  // The oldest zod that we take cannot compile.
  if (!wasCompiled && checked >= WORTH_COMPILING) schema = z.compile?.(schema) ?? schema;
  return schema.safeParse(state).error?.issues[0];
}
