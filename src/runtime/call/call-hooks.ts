import { type Awaitable, andThen } from '../../base/awaitable.ts';
import { isForModel, RunchartError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import type { Capability } from '../../define/capability.ts';
import type { Entry } from '../../define/catalog.ts';
import type { ToolContext } from '../../define/context.ts';
import type { Tool } from '../../define/tool.ts';
import { runBody } from '../body/body.ts';
import type { LiveCall } from '../live/live.ts';
import { requestOf } from './authorize.ts';
import { CallContext, NO_RESOURCES } from './tool-context.ts';

type Lazy = Iterable<unknown> | AsyncIterable<unknown>;

/** A generator has not run until it is iterated. A stream is iterable too, but its last chunk is no result. */
function isLazy(value: unknown): value is Lazy {
  if (typeof value !== 'object' || value === null) return false;
  if (Symbol.asyncIterator in value) return !('getReader' in value || 'pipe' in value);
  return Reflect.get(value, Symbol.toStringTag) === 'Generator';
}

async function drain(lazy: Lazy, ctx: ToolContext, scope: LiveCall['link']['scope']): Promise<unknown> {
  const iterator = Symbol.asyncIterator in lazy ? lazy[Symbol.asyncIterator]() : lazy[Symbol.iterator]();
  for (let last: unknown; ; ) {
    const { done, value } = await iterator.next();
    if (done) return value === undefined ? last : value;
    last = value;
    if (scope.isOver) {
      await iterator.return?.();
      throw new Error('The generator was stopped before its end.');
    }
    ctx.progress(typeof value === 'string' ? { message: value, value } : { value });
  }
}

/** Runs the tool's own function, to its end. */
export function runOwn(call: LiveCall, tool: Tool, ctx: ToolContext, scope: LiveCall['link']['scope']): unknown {
  const value = andThen(tool.execute?.(copyPlain(call.args, false), ctx), (given) =>
    isLazy(given) && !call.step ? drain(given, ctx, scope) : given,
  );
  return tool.toResult ? andThen(value, tool.toResult) : value;
}

function runTool(call: LiveCall, { tool, traits }: Entry): unknown {
  const { scope } = call.link;
  return call.run.setup.world.execute(call, () => {
    const ctx = new CallContext(call, true);
    return traits.hasSteps
      ? runBody(call, (steps) => runOwn(call, tool, Object.assign(ctx, steps), scope))
      : runOwn(call, tool, ctx, scope);
  });
}

/** A hook threw before the tool had been started, so nothing has happened. */
export class NeverStarted extends Error {}

async function runWrapped(call: LiveCall, entry: Entry, wrappers: readonly Capability[]): Promise<unknown> {
  const { scope } = call.link;
  call.args = copyPlain(call.args, true);
  const request = Object.freeze({ id: call.id, ...requestOf(call, call.checked?.resources ?? NO_RESOURCES) });
  const started: Promise<unknown>[] = [];

  const from = async (index: number, given: readonly unknown[]): Promise<unknown> => {
    const refuse = (problem: string): never => {
      throw new RunchartError('callback_failed', `wrapCall() of capability '${wrappers[index - 1]?.id}' ${problem}.`);
    };
    if (given.some((argument) => argument !== request)) refuse('cannot change a call, which runs as it was checked');
    const capability = wrappers[index];
    const next = (...args: unknown[]) => from(index + 1, args);
    if (scope.isOver) return refuse('called next() after the call had ended');
    if (capability) return capability.wrapCall?.(request, next, new CallContext(call, true, undefined, capability));
    if (started.length > 0 && (entry.idempotency === 'none' || entry.traits.hasSteps))
      refuse('called next() twice for a tool that is unsafe to repeat. If it is safe, give the tool an `idempotency`');
    const running = (async () => runTool(call, entry))();
    started.push(running);
    return running;
  };

  const hooks = (): Promise<unknown> => from(0, []);
  const [outcome] = await Promise.allSettled([call.run.setup.world.wrap?.(call, hooks) ?? hooks()]);
  // A hook that did not wait for the tool must not end the call while the tool is still at work.
  const ofTool = await Promise.allSettled(started);
  // Only a later try can show what became of one that was lost. Nothing that a hook makes of its error can.
  const lost = ofTool.find(
    (each): each is PromiseRejectedResult => each.status === 'rejected' && !isForModel(each.reason),
  );
  if (lost && entry.traits.acts && ofTool.at(-1)?.status === 'rejected') throw lost.reason;
  if (outcome.status === 'fulfilled') return outcome.value;
  const thrown = outcome.reason;
  if (started.length === 0)
    throw isForModel(thrown) ? thrown : new NeverStarted('A wrapCall() hook threw.', { cause: thrown });
  // A ToolError says that nothing happened, which a hook cannot say of a tool that has acted.
  const hasActed = entry.traits.acts && ofTool.some(({ status }) => status === 'fulfilled');
  throw hasActed && isForModel(thrown)
    ? new Error(`A wrapCall() hook threw after the tool had run: ${thrown.message}`, { cause: thrown })
    : thrown;
}

/** One try of a tool that this process executes, inside the `wrapCall` hooks of the agent's capabilities. */
export function invoke(call: LiveCall, entry: Entry): Awaitable<unknown> {
  const { capabilities } = call.run.workspace.bound;
  if (call.step || !capabilities.some(({ wrapCall }) => wrapCall)) return runTool(call, entry);
  return runWrapped(
    call,
    entry,
    capabilities.filter(({ wrapCall }) => wrapCall),
  );
}
