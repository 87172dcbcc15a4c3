import { createActor } from 'xstate';
import type { Ending } from '../../../machines/domain.ts';
import { unwire, wire } from '../../../machines/effects.ts';
import { runMachine } from '../../../machines/run.ts';
import { unexpected } from '../../base/errors.ts';
import { withDefaults } from '../../base/limits.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Transcript } from '../../thread/transcript.ts';
import type { LiveCall } from '../call/live-call.ts';
import { EventQueue } from '../live/event-queue.ts';
import type { World } from '../live/world.ts';
import { inspectorFor, watchStates } from '../xstate/watch.ts';
import { runEnded } from './commands.ts';
import { WIRING } from './effects.ts';
import { Handle } from './handle.ts';
import type { RunInput, RunOptions } from './input.ts';
import { LiveRun, type Mode } from './live-run.ts';
import { closePlugins, tellPlugins } from './plugins.ts';
import { type RunResult, resultOf } from './result.ts';

const NO_OPTIONS: RunOptions = {};

/** Not inline: V8 allocates a function literal that is assigned to a property in its old generation. See `unwire`. */
const emitterOf =
  (run: LiveRun) =>
  (event: RunEvent): void => {
    run.queue?.push(event);
    if (event.type !== 'finish') tellPlugins(run, event); // Plugins were told of it before they closed.
    run.parent?.run.emit?.({ type: 'subagent', callId: run.parent.id, event });
  };

function listen(run: LiveRun): void {
  if (run.mode !== 'run') run.queue = new EventQueue();
  if (run.blueprint.plugins.some(({ onEvent }) => onEvent)) run.backlog = [];
  if (!run.queue && !run.backlog && !run.parent?.run.emit) return;
  run.emit = emitterOf(run);
  run.emit({
    type: 'start',
    runId: run.runId,
    threadId: run.threadId,
    agent: run.blueprint.identity.name,
  } satisfies RunEvent);
}

/** Creates a Run's actor and starts it. Every way of running an agent comes through here. */
function launch(run: LiveRun): LiveRun {
  const { blueprint, limits, options } = run;
  listen(run);
  const { attempts, baseDelayMs } = blueprint.recovery;
  const actor = createActor(runMachine, {
    input: {
      waits: run.mode === 'start',
      leaseMs: run.store?.leaseMs,
      concurrency: limits.concurrency,
      attempts,
      baseDelayMs,
    },
    clock: run.world.clock,
    inspect: inspectorFor(run),
  });
  run.actor = actor;
  wire(actor, WIRING, run);
  if (run.emit) watchStates(run, actor);

  const signal = options.signal instanceof AbortSignal ? options.signal : undefined;
  const cancel = (): void => actor.send({ type: 'cancel' });
  if (signal?.aborted) cancel();
  else signal?.addEventListener('abort', cancel);

  const result = new Promise<RunResult<unknown>>((resolve, reject) => {
    const finish = (error: unknown): void => {
      signal?.removeEventListener('abort', cancel);
      if (run.receipts) for (const receipt of [...run.receipts.values()].flat()) receipt.reject(runEnded());
      if (error === undefined) run.emit?.({ type: 'finish', result: run.result as RunResult<unknown> });
      run.queue?.end(error);
      if (error === undefined) resolve(run.result as RunResult<unknown>);
      else reject(error);
    };
    actor.subscribe({
      complete() {
        run.result ??= resultOf(run, run.ending as Ending);
        unwire(actor);
        finish(run.refusal);
      },
      error(error) {
        WIRING.runEffects.abort(run, { status: 'failed', error });
        for (const call of run.calls.values()) WIRING.callEffects.abort(call, 'cancelled');
        run.runClosers();
        closePlugins(run);
        finish(unexpected(error));
      },
    });
  });
  // Someone who only iterates the Run gets the error from the loop.
  if (run.mode !== 'run') result.catch(() => {});
  run.handle = new Handle(run, result);
  actor.start();
  return run;
}

/** A sub-agent is a Run in an actor system of its own, on its own transcript in the same Thread. */
function startSubagent(parent: LiveCall, blueprint: Blueprint): LiveRun {
  const { world, threadId, thread, bindings, limits: above } = parent.run;
  const limits = { ...blueprint.limits, approvalTtlMs: Math.min(blueprint.limits.approvalTtlMs, above.approvalTtlMs) };
  const run = new LiveRun(
    { blueprint, world, mode: 'run', options: NO_OPTIONS, limits, threadId, parent, startSubagent },
    { answers: [] },
  );
  run.thread = thread;
  run.transcript = thread.subagent(parent.id) as Transcript;
  run.bindings = { ...bindings, mcp: undefined, clientTools: undefined };
  return launch(run);
}

export function startRun(blueprint: Blueprint, world: World, mode: Mode, input: RunInput, given?: RunOptions): LiveRun {
  // Nothing here trusts the options yet: they are checked in `preparing`, so that every refusal takes the same way out.
  const options = given ?? NO_OPTIONS;
  const named = options.threadId ?? options.state?.threadId;
  const threadId = typeof named === 'string' ? named : `thread_${world.newId('thread')}`;
  const limits = withDefaults(blueprint.limits, options.limits);
  const run = new LiveRun(
    { blueprint, world, mode, options, limits, threadId, parent: undefined, startSubagent },
    input,
  );
  return launch(run);
}
