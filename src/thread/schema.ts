import { z } from 'zod';
import { isObject } from '../base/json.ts';
import { LEGAL_ID } from './messages.ts';

/** The shape of a saved state. It only checks: the state that is used is the one that was given. */
export function stateSchema(): z.ZodType {
  const count = z.int().nonnegative();
  const object = z.custom(isObject, 'expected an object');
  const json = z.custom((value) => value !== undefined, 'expected a value');
  const string = z.string();
  const maybeString = string.optional();
  const flag = z.boolean().optional();
  const usage = z.object({ requests: count, toolCalls: count, inputTokens: count, outputTokens: count });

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
  });
  const call = z.object({
    id: string.regex(LEGAL_ID).startsWith('call_'),
    tool: string,
    toolId: string,
    message: count,
    part: count,
    problem: z
      .object({ code: z.enum(['invalid_arguments', 'unknown_tool', 'call_refused']), message: string })
      .optional(),
    approvalId: maybeString,
    verdict: z.object({ decision: z.enum(['allow', 'ask', 'deny']), by: string, reason: maybeString }).optional(),
    waiting: z
      .object({
        for: z.enum(['approval', 'client', 'subagent']),
        since: z.number(),
        expiresAt: z.number().optional(),
        shown: object.optional(),
        answer: answer.optional(),
      })
      .optional(),
    underPolicy: flag,
    approved: flag,
    edit: object.optional(),
    answers: z.array(answer).optional(),
    started: z
      .object({ tries: z.int().positive(), idempotency: z.enum(['none', 'read-only', 'key']), key: maybeString })
      .optional(),
    outcome: z.enum(['ok', 'failed', 'denied', 'cancelled', 'unknown']).optional(),
    settled: flag,
    correctable: flag,
    result: z.object({ output, bytes: count, cutFrom: count.optional() }).optional(),
  });

  const transcript = z.object({
    turn: z.object({
      usage,
      failingSteps: count,
      failingTools: z.array(z.tuple([string, count])),
      failingOutputs: count,
    }),
    openFrom: count,
    inbox: userParts,
    outputAt: z.int().min(-1).optional(),
    messages: z.array(message),
    calls: z.array(call),
    namespaces: z.array(z.object({ id: string, version: count, value: json })),
  });

  return transcript.extend({
    threadId: string.min(1),
    owner: maybeString,
    revision: count,
    stored: flag,
    usage,
    subagents: z.record(string, transcript),
  });
}
