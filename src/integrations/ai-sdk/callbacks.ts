// Calls an `ai` tool's functions the way `ai` does.
import { messageOf, ToolError } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import type { PolicyAnswer } from '../../define/check.ts';
import type { ToolContext } from '../../define/context.ts';
import { validateOnly } from '../../define/schema.ts';
import type { Tool } from '../../define/tool.ts';
import { describeIssues } from '../../define/validation.ts';
import { refuse, schemaOf } from './definition.ts';
import { toModelMessages } from './model-messages.ts';
import { shownAs } from './model-output.ts';
import type { AiToolOptions, Definition } from './types.ts';

type OptionsFor = (ctx: ToolContext) => Promise<{ readonly toolCallId: string }>;

const checkerOf = (schema: unknown, what: string) => (schema ? validateOnly(schemaOf(schema), what) : undefined);

function optionsFor(name: string, { contextSchema }: Definition, options: AiToolOptions): OptionsFor {
  const validate = checkerOf(contextSchema, `The contextSchema of tool '${name}'`);

  async function contextOf(ctx: ToolContext): Promise<unknown> {
    try {
      const value = options.context ? await options.context(ctx) : ctx.deps.identity;
      const result = (await validate?.(value)) ?? { value };
      if (result.issues) throw new Error(describeIssues(result.issues));
      return result.value;
    } catch (cause) {
      ctx.warn(
        `The tool '${name}' has no valid context (${messageOf(cause)}). Pass it as bindings.identity, or with the option \`context\`.`,
      );
      throw new ToolError('The call was not run: the application gave the tool no valid context.', { cause });
    }
  }

  return async (ctx) => {
    const context = await contextOf(ctx);
    return {
      // It is the only id that such a tool can send to its service, so it has to be the one that a repeat shares.
      toolCallId: options.idempotency === 'key' ? ctx.idempotencyKey : ctx.toolCallId,
      abortSignal: ctx.signal,
      context,
      experimental_context: context,
      get messages() {
        const { messages } = ctx;
        const last = messages.at(-1);
        const isOwnReply = last?.content.some((part) => part.type === 'tool-call' && last.role === 'assistant');
        return toModelMessages(isOwnReply ? messages.slice(0, -1) : messages);
      },
    };
  };
}

/** The stricter of the tool's `needsApproval` and the option `permission`. */
function permissionOf(name: string, definition: Definition, given: AiToolOptions, of: OptionsFor): Tool['permission'] {
  const { needsApproval, onInputAvailable } = definition;
  const { permission } = given;
  if (permission === 'deny' || (!needsApproval && !onInputAvailable)) return permission;
  if (needsApproval === true && !onInputAvailable && typeof permission !== 'function') return 'ask';
  // Any permission counts as covering a managed tool, and a callback must not be what lets it run unasked.
  if (given.managed && !needsApproval && !permission)
    refuse(name, 'is managed and has `onInputAvailable`, so it needs the option `permission`');

  return async (input, ctx): Promise<PolicyAnswer> => {
    const options = await of(ctx);
    // A call is checked again once it has been approved.
    if (!ctx.approval) await onInputAvailable?.call(definition, { ...options, input });
    const own = typeof permission === 'function' ? await permission(input, ctx) : (permission ?? 'allow');
    if ((isObject(own) ? own.decision : own) !== 'allow') return own;
    const asks = typeof needsApproval === 'function' ? await needsApproval(input, options) : needsApproval;
    return asks ? 'ask' : own;
  };
}

/** Each value of an async iterable is progress, and the last is the result. What a generator returns does not count. */
async function lastOf(result: unknown, ctx: ToolContext): Promise<unknown> {
  if (typeof result !== 'object' || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>) {
    ctx.signal.throwIfAborted();
    ctx.progress({ value: last });
  }
  return last;
}

function executeOf(name: string, definition: Definition, of: OptionsFor): Tool['execute'] {
  const { execute, toModelOutput, outputSchema, type } = definition;
  if (!execute) return undefined;
  // The output schema of a provider's tool describes the package's own default `execute`.
  const validate = type === 'provider' ? undefined : checkerOf(outputSchema, `The outputSchema of tool '${name}'`);

  return async (input, ctx) => {
    const options = await of(ctx);
    const output = await lastOf(execute.call(definition, input, options), ctx);
    // The tool has done its work, so nothing from here on may leave the outcome in doubt.
    const checked = await (async () => validate?.(output))().catch((error) => ({
      issues: [{ message: messageOf(error) }],
    }));
    if (checked?.issues)
      ctx.warn(`The result of '${name}' does not fit its outputSchema: ${describeIssues(checked.issues)}`);
    if (!toModelOutput) return output;
    const convert = () => toModelOutput.call(definition, { toolCallId: options.toolCallId, input, output });
    return shownAs(convert, output, type === 'provider', (why) => ctx.warn(`toModelOutput() of '${name}' ${why}`));
  };
}

export function callbacksOf(name: string, definition: Definition, options: AiToolOptions) {
  const of = optionsFor(name, definition, options);
  return { permission: permissionOf(name, definition, options, of), execute: executeOf(name, definition, of) };
}
