import type { InspectionEvent } from 'xstate';
import { wire } from '../../../machines/effects.ts';
import { unexpected } from '../../base/errors.ts';
import { withDefaults } from '../../base/limits.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { RunResult } from '../../define/result.ts';
import type { RunActor, RunInput, RunOptions } from '../../define/run.ts';
import { Commands } from '../live/commands.ts';
import { Readers } from '../live/event-queue.ts';
import { Requests } from '../live/exchange.ts';
import { Intake } from '../live/intake.ts';
import { type LiveCall, type LiveRun, type Mode, type RunBase, rootOf, type Setup, type World } from '../live/live.ts';
import { Reporter } from '../live/reporter.ts';
import { Resources } from '../live/resources.ts';
import { Link } from '../live/scope.ts';
import { Tally } from '../live/tally.ts';
import { Workspace } from '../live/workspace.ts';
import { createRunActor } from '../xstate/actor.ts';
import { harmlessObserver, transitionsIn, watchStates } from '../xstate/watch.ts';
import { WIRING } from './effects.ts';
import { Handle } from './handle.ts';
import { sendCommand } from './send-command.ts';

const NO_OPTIONS: RunOptions = {};

export function createRunBase(setup: Setup, parent?: LiveCall): RunBase {
  const resources = new Resources((message) => reporter.warn(message));
  const reporter: Reporter = new Reporter({
    queue: setup.mode === 'run' ? undefined : new Readers(),
    plugins: setup.blueprint.plugins.some(({ onEvent }) => onEvent)
      ? (event) => resources.tellPlugins(event)
      : undefined,
    above: parent && { reporter: parent.run.reporter, callId: parent.id },
  });
  return { setup, workspace: new Workspace(), reporter, resources };
}

function createRun(setup: Setup, input: RunInput, parent: LiveCall | undefined): LiveRun {
  const { workspace, reporter, resources } = createRunBase(setup, parent);
  const link: LiveRun['link'] = new Link((thrown) => link.send({ type: 'fault', error: unexpected(thrown) }));
  return {
    setup,
    workspace,
    reporter,
    resources,
    parent,
    link,
    intake: new Intake(input),
    commands: new Commands(),
    requests: new Requests(),
    calls: new Map(),
    early: [],
    tally: new Tally(),
    startSubagent,
  };
}

/** The inspector to create a Run's actor with; `undefined` when nobody watches, because one costs time. */
function inspectorFor(run: LiveRun): ((event: InspectionEvent) => void) | undefined {
  let wantsTransitions = false;
  for (let each: LiveRun | undefined = run; each; each = each.parent?.run) {
    wantsTransitions ||= each.setup.blueprint.plugins.some(({ transitions }) => transitions);
  }
  const { inspect } = rootOf(run).setup.options;
  if (!wantsTransitions && !inspect) return undefined;
  const host = inspect ? harmlessObserver((message) => run.reporter.warn(message), inspect).next : undefined;
  return (event) => {
    host?.(event);
    if (wantsTransitions)
      for (const taken of transitionsIn(event)) run.reporter.emit?.({ type: 'transition', ...taken });
  };
}

/** Settles when the actor has stopped. */
function resultFrom(run: LiveRun, actor: RunActor): Promise<RunResult<unknown>> {
  const { reporter, tally } = run;
  const signal = run.setup.options.signal instanceof AbortSignal ? run.setup.options.signal : undefined;
  const cancel = (): void => sendCommand(run, { type: 'cancel' });
  if (signal?.aborted) cancel();
  else signal?.addEventListener('abort', cancel);

  return new Promise((resolve, reject) => {
    const finish = (error: unknown): void => {
      const result = tally.result as RunResult<unknown>;
      signal?.removeEventListener('abort', cancel);
      run.commands.refuseAll();
      if (error === undefined) reporter.emit?.({ type: 'finish', result });
      reporter.queue?.end(error);
      if (error === undefined) resolve(result);
      else reject(error);
    };
    actor.subscribe({
      complete: () => finish(tally.ending?.refused ? tally.ending.error : undefined),
      // An effect threw, which is a bug. What the Run has started is stopped as far as that is possible.
      error(thrown) {
        const error = unexpected(thrown);
        tally.ending = { status: 'failed', leaves: 'asFound', error };
        run.link.scope.end();
        tally.stopWatching?.();
        for (const exchange of run.requests.exchanges) exchange.abort();
        for (const call of run.calls.values()) call.link.send({ type: 'park' });
        run.resources.stop();
        run.resources.close();
        finish(error);
      },
    });
  });
}

/** Creates a Run's actor and starts it. Every way of running an agent comes through here. */
function launch(run: LiveRun): LiveRun {
  const { blueprint, limits, mode, store, world, runId, threadId } = run.setup;
  const { emit } = run.reporter;
  emit?.({ type: 'start', runId, threadId, agent: blueprint.identity.name });
  const { attempts, baseDelayMs } = blueprint.recovery;
  const actor = createRunActor({
    input: {
      waits: mode === 'start',
      leaseMs: store?.leaseMs,
      concurrency: limits.concurrency,
      attempts,
      baseDelayMs,
      models: blueprint.models.length,
      onlyCompacts: run.setup.onlyCompacts === true,
    },
    clock: world.clock,
    inspect: inspectorFor(run),
  });
  run.link.actor = actor;
  wire(actor, WIRING, run);
  if (emit) watchStates(actor, (state) => emit({ type: 'state', state }));
  const result = resultFrom(run, actor);
  // Someone who only iterates the Run gets the error from the loop.
  if (mode !== 'run') result.catch(() => {});
  run.tally.handle = new Handle(run, result);
  actor.start();
  return run;
}

/** A sub-agent is a Run in an actor system of its own, on its own transcript in the same Thread. */
function startSubagent(parent: LiveCall, blueprint: Blueprint, input: RunInput): LiveRun {
  const { setup: above, workspace } = parent.run;
  const approvalTtlMs = Math.min(blueprint.limits.approvalTtlMs, above.limits.approvalTtlMs);
  const limits = { ...blueprint.limits, approvalTtlMs };
  const runId = `run_${above.world.newId('run')}`;
  const run = createRun({ ...above, blueprint, mode: 'run', options: NO_OPTIONS, limits, runId }, input, parent);
  run.workspace.open(workspace.session, workspace.thread.subagent(parent.id));
  run.workspace.bindings = { ...workspace.bindings, mcp: undefined, clientTools: undefined };
  return launch(run);
}

function setupOf(blueprint: Blueprint, world: World, mode: Mode, given: RunOptions | undefined): Setup {
  // Nothing here trusts the options yet: they are checked in `preparing`, so that every refusal takes the same way out.
  const options = given ?? NO_OPTIONS;
  const named = options.threadId ?? options.state?.threadId;
  const threadId = typeof named === 'string' ? named : `thread_${world.newId('thread')}`;
  const limits = withDefaults(blueprint.limits, options.limits);
  const [store, runId] = [world.store(blueprint), `run_${world.newId('run')}`];
  return { blueprint, world, mode, options, limits, store, threadId, runId };
}

export const startRun = (
  blueprint: Blueprint,
  world: World,
  mode: Mode,
  input: RunInput,
  options?: RunOptions,
): LiveRun => launch(createRun(setupOf(blueprint, world, mode, options), input, undefined));

export const startCompaction = (blueprint: Blueprint, world: World, options: RunOptions): LiveRun =>
  launch(createRun({ ...setupOf(blueprint, world, 'run', options), onlyCompacts: true }, { answers: [] }, undefined));

/** Goes on with a stored Thread if it is due, and is refused with `conflict` if it is not. */
export const startIfDue = (blueprint: Blueprint, world: World, options: RunOptions): LiveRun =>
  launch(createRun({ ...setupOf(blueprint, world, 'run', options), onlyIfDue: true }, { answers: [] }, undefined));
