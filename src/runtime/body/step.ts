// A step is to a call what a call is to a Run, so it is a live call, and an actor of the same chart.
import { ModelRetry, ToolError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import { type Entry, traitsOf } from '../../define/catalog.ts';
import type { ToolContext } from '../../define/context.ts';
import type { CallActor } from '../../define/run.ts';
import type { StepContext } from '../../define/steps.ts';
import type { Tool } from '../../define/tool.ts';
import { stepIdOf } from '../../thread/call-id.ts';
import type { EndedCall, StepResult } from '../../thread/format.ts';
import { outputText } from '../../thread/results.ts';
import { type CallRef, recordAt } from '../../thread/thread.ts';
import { asOpenCall, liveCallOf, record } from '../call/open-call.ts';
import { beginAsking, shownOf } from '../call/wait.ts';
import type { LiveCall } from '../live/live.ts';
import { createStepActor } from '../xstate/actor.ts';
import type { Operation } from './operations.ts';

const contextOf = (ctx: ToolContext): StepContext => ({
  idempotencyKey: ctx.idempotencyKey,
  get signal() {
    return ctx.signal;
  },
});

/** The call's own entry, with the step in the place of its tool. */
function entryOf(call: LiveCall, { work, options = {} }: Operation): Entry {
  const { tool: own, ...entry } = call.entry as Entry;
  const { idempotency = 'none', timeoutMs } = options;
  const tool = {
    kind: 'function',
    name: own.name,
    idempotency,
    timeoutMs,
    retries: own.retries,
    result: { ...own.result, overflow: 'fail' },
    execute: (_: unknown, ctx: ToolContext) => work?.(contextOf(ctx)),
    reconcile: options.reconcile && ((_: unknown, ctx: ToolContext) => options.reconcile?.(contextOf(ctx))),
  } as Tool;
  const traits = traitsOf(tool, undefined, true);
  // Once a body is being undone, a lost step is asked about, and never tried again.
  return {
    ...entry,
    tool,
    idempotency,
    traits: recordAt(call).unwinding ? { ...traits, maxReconciledTries: 0 } : traits,
  };
}

/** Records a step if it is new, reopens it if it is unknown, and gives it a live call. */
export function openStep(
  call: LiveCall,
  operation: Operation,
  saved: CallRef | undefined,
  onRest: () => void,
): LiveCall {
  const { run } = call;
  const { step: asked, question, schema, ms } = operation;
  const id = stepIdOf(run.setup.threadId, recordAt(call), asked);
  if (saved === undefined) record(call, { type: 'step', id: call.id, stepId: id, step: asked });
  else if (recordAt(saved).phase === 'ended') record(call, { type: 'reopened', id });

  const step = liveCallOf(run, run.workspace.thread.find(id) as CallRef, entryOf(call, operation));
  step.credentials = call.credentials;
  step.step = { call, question, schema, onRest };
  if (operation.work || recordAt(step).phase === 'waiting') return step;
  if (question) beginAsking(step);
  else {
    const since = run.setup.world.clock.now();
    const deadline = ms === undefined || ms === Infinity ? undefined : { expiresAt: since + ms };
    record(step, {
      type: 'wait',
      id,
      wait: { for: asked.kind as 'event' | 'timer', since, shown: shownOf(call), ...deadline },
    });
  }
  return step;
}

export function startStep(step: LiveCall, call: LiveCall): void {
  const parent = call.link.actor as CallActor;
  const { durable, baseDelayMs } = parent.getSnapshot().context;
  createStepActor(parent, { call: asOpenCall(step), durable, baseDelayMs }).start();
}

export const savedValueOf = (step: EndedCall): unknown => {
  const { output } = step.result as StepResult;
  return output.type === 'json' ? copyPlain(output.value, false) : undefined;
};

/** What a step that has ended gives its body, the same every time. `cause` is only there the first time. */
export async function resultFor(
  { step: { name, kind }, schema }: Operation,
  ended: EndedCall,
  cause: unknown,
): Promise<unknown> {
  const { outcome, answers } = ended;
  const { output, correctable } = ended.result as StepResult;
  if (outcome !== 'ok') {
    const text = outputText(output);
    const message = kind === 'ask' ? text.replace(/^[^:]*:/, `'${name}' was not approved:`) : text;
    throw new (correctable ? ModelRetry : ToolError)(message, cause === undefined ? undefined : { cause });
  }
  if (kind === 'ask') return { by: answers?.at(-1)?.by };
  if (kind === 'timer') return undefined;
  const value = savedValueOf(ended);
  const checked = schema && (await schema(value));
  if (checked?.issues) throw new TypeError(`The signal '${name}' was taken earlier, and no longer fits its schema.`);
  return checked ? checked.value : value;
}
