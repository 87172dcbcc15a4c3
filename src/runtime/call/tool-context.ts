import { RunchartError } from '../../base/errors.ts';
import { asJson, copyPlain } from '../../base/json.ts';
import type { Progress, StateNamespace, ToolContext } from '../../define/context.ts';
import type { Steps } from '../../define/steps.ts';
import { partOf, recordAt } from '../../thread/thread.ts';
import { keyOf } from '../../thread/view.ts';
import { Context, type Keeper, stateValueOf } from '../live/context.ts';
import type { LiveCall } from '../live/live.ts';
import { hasEnded } from './open-call.ts';
import { redact } from './redact.ts';

const NO_CREDENTIALS = Object.freeze({});
export const NO_RESOURCES: readonly string[] = Object.freeze([]);

/** A call that has started keeps the key that it had. */
export function idempotencyKeyOf(call: LiveCall): string {
  const record = recordAt(call);
  return record.started ? keyOf(record) : (call.checked?.inheritedKey ?? call.id);
}

function announceProgress(call: LiveCall, progress: Progress): void {
  if (hasEnded(call)) return;
  call.run.reporter.emit?.({ type: 'call-progress', id: call.id, progress: redact(progress, call.credentials) });
}

function finish(call: LiveCall, scope: LiveCall['link']['scope'] | undefined, output: unknown): void {
  if (scope === undefined) throw new RunchartError('invalid_input', 'ctx.finish() works only while a tool runs.');
  if (!scope.isOver) call.finish = { value: copyPlain(asJson(redact(output, call.credentials)), false) };
}

function noSteps(): never {
  throw new RunchartError(
    'invalid_definition',
    "ctx.step(), ctx.ask(), ctx.waitFor() and ctx.sleep() work only in the execute() of a tool with `idempotency: 'steps'`.",
  );
}

/** A tool may note that the model has seen its result, which must not be kept if the model never does. */
const heldBack = (call: LiveCall, saved: StateNamespace): StateNamespace => ({
  get: <Value>() =>
    call.early?.state.has(saved) ? (structuredClone(call.early.state.get(saved)) as Value) : saved.get<Value>(),
  set: (value) =>
    call.early ? void call.early.state.set(saved, stateValueOf(value, call.entry?.id ?? '')) : saved.set(value),
});

/** The context of one check or one try. Its signal stays with that one, whatever the call does next. */
export class CallContext extends Context implements ToolContext {
  readonly callId: string;
  readonly toolCallId: string;
  readonly resources: readonly string[];
  readonly idempotencyKey: string;
  readonly approval: ToolContext['approval'];
  readonly credentials: ToolContext['credentials'];
  readonly progress: ToolContext['progress'];
  readonly finish: ToolContext['finish'];
  readonly step: Steps['step'] = noSteps;
  readonly ask: Steps['ask'] = noSteps;
  readonly waitFor: Steps['waitFor'] = noSteps;
  readonly sleep: Steps['sleep'] = noSteps;

  constructor(
    call: LiveCall,
    isTry = false,
    resources = call.checked?.resources ?? recordAt(call).started?.resources,
    keeper: Keeper | undefined = call.entry?.capability,
  ) {
    const { run, id, credentials: held } = call;
    const { scope } = call.link;
    const record = recordAt(call);
    super(run, keeper, scope, (message) => run.reporter.warn(redact(String(message), held)));
    if (call.early)
      Object.assign(this, { deps: Object.freeze({ ...this.deps, state: heldBack(call, this.deps.state) }) });
    this.callId = id;
    this.toolCallId = (call.early?.part ?? partOf(call.transcript, record)).toolCallId;
    this.resources = resources ?? NO_RESOURCES;
    this.idempotencyKey = idempotencyKeyOf(call);
    const isApproved = record.phase !== 'ended' && record.approval !== undefined;
    this.approval = isApproved
      ? { by: record.answers?.findLast(({ type }) => type === 'approve')?.by }
      : call.checked?.rememberedBy;
    this.credentials = held
      ? Object.fromEntries([...held].map(([audience, { value }]) => [audience, value]))
      : NO_CREDENTIALS;
    this.progress = announceProgress.bind(undefined, call);
    this.finish = finish.bind(undefined, call, isTry ? scope : undefined);
  }
}

/** What a call's tool says that these arguments would touch. */
export async function resourcesFor(call: LiveCall, args: unknown): Promise<readonly string[]> {
  const resources = [
    (await call.entry?.tool.managed?.resources?.(args, new CallContext(call, false, NO_RESOURCES))) ?? [],
  ].flat();
  if (resources.some((resource) => typeof resource !== 'string'))
    throw new TypeError('managed.resources() must return a list of strings.');
  return Object.freeze(resources.map((resource) => resource.toWellFormed()));
}
