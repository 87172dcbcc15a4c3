import type { Actor } from 'xstate';
import type { Allowance, Command, Ending, Prompt } from '../../../machines/domain.ts';
import type { RunMachineEvent } from '../../../machines/events.ts';
import type { runMachine } from '../../../machines/run.ts';
import { messageOf, type RunchartError, unexpected } from '../../base/errors.ts';
import type { Limits } from '../../base/limits.ts';
import { type CheckedBindings, NO_BINDINGS } from '../../define/bindings.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { Deps } from '../../define/context.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Plugin } from '../../define/plugin.ts';
import type { Lease } from '../../store/lease.ts';
import type { Store } from '../../store/store.ts';
import { addUsage, NO_USAGE, type ThreadState, type Usage } from '../../thread/format.ts';
import type { UserPart } from '../../thread/messages.ts';
import type { Thread } from '../../thread/thread.ts';
import type { Transcript } from '../../thread/transcript.ts';
import type { LiveCall } from '../call/live-call.ts';
import type { EventQueue } from '../live/event-queue.ts';
import type { World } from '../live/world.ts';
import type { Bound } from './bind.ts';
import type { Run } from './handle.ts';
import type { RunInput, RunOptions } from './input.ts';
import type { Candidate } from './output.ts';
import type { Attempt, Converted } from './request.ts';
import type { CallResult, RunResult } from './result.ts';

export type Mode = 'run' | 'stream' | 'start';

export type RunActor = Actor<typeof runMachine>;

/** The promise that `send` gave for a command. */
export interface Receipt {
  resolve(): void;
  reject(error: RunchartError): void;
}

export interface Seed {
  readonly blueprint: Blueprint;
  readonly world: World;
  readonly mode: Mode;
  readonly options: RunOptions;
  readonly limits: Limits;
  readonly threadId: string;
  /** The call whose sub-agent this Run is. */
  readonly parent: LiveCall | undefined;
  startSubagent(call: LiveCall, blueprint: Blueprint): LiveRun;
}

/** The data that one Run's effects work on. What happens next is never decided here: that is the machine's job. */
export class LiveRun {
  readonly blueprint: Blueprint;
  readonly world: World;
  readonly mode: Mode;
  readonly options: RunOptions;
  readonly limits: Limits;
  readonly threadId: string;
  readonly parent: LiveCall | undefined;
  readonly startSubagent: Seed['startSubagent'];
  readonly root: LiveRun;
  readonly runId: string;
  readonly store: Store | undefined;
  actor!: RunActor;
  handle!: Run<unknown>;
  /** Dropped once it has been read. */
  input: RunInput | undefined;

  // Set while preparing.
  bindings: CheckedBindings = NO_BINDINGS;
  thread!: Thread;
  transcript!: Transcript;
  bound!: Bound;
  lease: Lease | undefined;
  /** Settles when the Thread has been read from the store. */
  opening: Promise<boolean> | undefined;
  /** The Thread is this Run's to change. Before that, an ending leaves it as it was. */
  admitted = false;
  /** What to report instead of the Thread, when this Run's changes to it did not take effect. */
  untouched: ThreadState | undefined;
  /** Set when `result` is to reject. */
  refusal: RunchartError | undefined;
  instances: Map<Plugin, unknown> | undefined;
  deps: Map<string, Deps> | undefined;

  // Events. `emit` is left out when nobody listens, so that `emit?.(...)` builds nothing.
  emit: ((event: RunEvent) => void) | undefined;
  queue: EventQueue | undefined;
  /** Events from before the plugins started. */
  backlog: RunEvent[] | undefined;
  /** The revision of the Thread and the pending ids that the last `paused` event was about. */
  announced: string | undefined;
  readonly warnings: string[] = [];

  // Commands.
  /** Answers are taken one at a time, after preparing. */
  answering: Promise<unknown> | undefined;
  receipts: Map<Command | Prompt, Receipt[]> | undefined;
  earlyPrompts: (readonly UserPart[])[] | undefined;

  // The current step.
  step = -1;
  tries = 0;
  attempt: Attempt | undefined;
  lastFailure: RunchartError | undefined;
  converted: Converted | undefined;
  /** The provider ids of the transcript's calls, which must not repeat. */
  toolCallIds: Set<string> | undefined;
  candidate: Candidate | undefined;
  /** The calls that have not ended, by id. */
  readonly calls = new Map<string, LiveCall>();
  /** Counts `release` effects, so that only the latest one reports. */
  releases = 0;

  // What the result is made of.
  usage: Usage = NO_USAGE;
  /** The calls that ended in this Run, each with its index in the transcript. */
  readonly ended: [index: number, call: CallResult][] = [];
  text = '';
  output: unknown;
  ending: Ending | undefined;
  result: RunResult<unknown> | undefined;
  /** Work that must finish before the Run ends: releasing credentials, and closing sub-agents. */
  cleanups: Set<Promise<unknown>> | undefined;
  /** What `ctx.onEnd` was given. */
  closers: (() => unknown)[] | undefined;
  abortController: AbortController | undefined;

  constructor(seed: Seed, input: RunInput) {
    this.blueprint = seed.blueprint;
    this.world = seed.world;
    this.mode = seed.mode;
    this.options = seed.options;
    this.limits = seed.limits;
    this.threadId = seed.threadId;
    this.parent = seed.parent;
    this.startSubagent = seed.startSubagent;
    this.root = seed.parent?.run.root ?? this;
    this.runId = `run_${seed.world.newId('run')}`;
    this.store = seed.world.store(this.root.blueprint);
    this.input = input;
  }

  /** Reports to the machine, unless the Run is already on its way out. */
  report(event: RunMachineEvent): void {
    if (this.ending === undefined) this.actor.send(event);
  }

  fault(thrown: unknown): void {
    this.report({
      type: 'fault',
      error: unexpected(thrown),
    });
  }

  warn(message: string): void {
    if (this.warnings.includes(message)) return;
    this.warnings.push(message);
    this.emit?.({ type: 'warning', message });
    if (this !== this.root) this.root.warnings.push(message);
  }

  /** Saves what has changed and resolves to whether it could. A failure ends the Thread's own Run. */
  save(status?: 'running' | 'suspended'): Promise<boolean> | undefined {
    const { root } = this;
    if (root.ending) return undefined;
    return root.lease?.save(status).then(
      () => true,
      (error) => {
        root.fault(error);
        return false;
      },
    );
  }

  /** Counts usage here, in every Run above this one, and in the Thread. */
  count(usage: Usage): void {
    this.thread.usage = addUsage(this.thread.usage, usage);
    for (let run: LiveRun | undefined = this; run; run = run.parent?.run) {
      const { transcript } = run;
      const { failingSteps, failingTools, failingOutputs } = transcript.turn;
      run.usage = addUsage(run.usage, usage);
      const turn = { usage: addUsage(transcript.turn.usage, usage), failingSteps, failingTools, failingOutputs };
      transcript.updateHead({ turn });
    }
  }

  allowance(): Allowance {
    const { retries } = this.blueprint;
    const { turn } = this.transcript;
    let [requests, toolCalls, tokens, toolCorrections] = [Infinity, Infinity, Infinity, Infinity];
    for (let run: LiveRun | undefined = this; run; run = run.parent?.run) {
      const { limits } = run;
      const { usage } = run.transcript.turn;
      requests = Math.min(requests, limits.requests - usage.requests);
      toolCalls = Math.min(toolCalls, limits.toolCalls - usage.toolCalls);
      tokens = Math.min(tokens, limits.tokens - usage.inputTokens - usage.outputTokens);
    }
    for (const [name, steps] of turn.failingTools) {
      const own = this.bound.catalog.entries.get(name)?.tool.retries;
      toolCorrections = Math.min(toolCorrections, own === undefined ? retries.tools - turn.failingSteps : own - steps);
    }
    return { requests, toolCalls, tokens, toolCorrections, outputCorrections: retries.output - turn.failingOutputs };
  }

  /** Whether anything was opened for this Run that its ending must close. */
  get needsClosing(): boolean {
    return this.instances !== undefined || this.cleanups !== undefined || this.closers !== undefined;
  }

  onEnd(cleanup: () => unknown): void {
    this.closers ??= [];
    this.closers.push(cleanup);
    if (this.result) this.runClosers();
  }

  runClosers(): void {
    for (const cleanup of this.closers?.splice(0) ?? []) {
      this.finishFirst(
        (async () => cleanup())().catch((error) => this.warn(`An onEnd() cleanup threw: ${messageOf(error)}`)),
      );
    }
  }

  /** Has the Run wait for `work` before it ends. */
  finishFirst(work: Promise<unknown>): void {
    this.cleanups ??= new Set();
    const forget = (): unknown => this.cleanups?.delete(tracked);
    const tracked: Promise<unknown> = work.then(forget, forget);
    this.cleanups.add(tracked);
  }

  /** This Run or the sub-agent below it that has the call, while the call is live. */
  withCall(id: string): LiveRun | undefined {
    for (const run of this.tree()) if (run.calls.has(id)) return run;
    return undefined;
  }

  /** This Run and the sub-agents that are live below it. */
  *tree(): Generator<LiveRun> {
    yield this;
    for (const { subagent } of this.calls.values()) if (subagent) yield* subagent.tree();
  }
}
