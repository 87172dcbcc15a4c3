// What the effects of the two machines work on. A Run is a few owners, each of which keeps one kind of thing; what
// happens next is never decided by any of them, since that is the machines' job.

import type { CallMachineEvent, RunMachineEvent } from '../../../machines/events.ts';
import type { CallErrorCode } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import type { Limits } from '../../base/limits.ts';
import type { Credential } from '../../define/bindings.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { Entry } from '../../define/catalog.ts';
import type { StateNamespace } from '../../define/context.ts';
import type { Work } from '../../define/plugin.ts';
import type { CallActor, RunActor, RunInput, RunOptions } from '../../define/run.ts';
import type { Validator } from '../../define/schema.ts';
import type { Model } from '../../model/spec.ts';
import type { Ledger } from '../../store/resumed-pauses.ts';
import type { Store } from '../../store/store.ts';
import type { Watcher } from '../../store/watch.ts';
import type { CallFact, Repeated } from '../../thread/facts.ts';
import type { AnswerRecord, BoundedResult, Quorum, Verdict } from '../../thread/format.ts';
import type { CallRef, Thread } from '../../thread/thread.ts';
import type { Commands } from './commands.ts';
import type { Requests } from './exchange.ts';
import type { Intake } from './intake.ts';
import type { Reporter } from './reporter.ts';
import type { Resources } from './resources.ts';
import type { Link } from './scope.ts';
import type { Strays } from './strays.ts';
import type { Tally } from './tally.ts';
import type { Workspace } from './workspace.ts';

export interface Clock {
  now(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

/** Everything outside a Run: models, tools' own code, the store, the clock and chance. The explorer replaces only this. */
export interface World {
  /** The model that gets a request which is meant for `model`. A `purpose` marks one that is no step of the Run. */
  model(model: Model, run: RunBase, purpose?: string): Model;
  /** `body` runs the tool's own function, or its sub-agent. */
  execute(call: LiveCall, body: () => unknown): unknown;
  /** `work` runs the host's code about a call, other than the tool's own function: its checks, or `reconcile`. */
  consult<Value>(call: LiveCall, work: () => Promise<Value>): Promise<Value>;
  /** `work` runs a call's `wrapCall` hooks. */
  wrap?(call: LiveCall, work: () => Promise<unknown>): Promise<unknown>;
  /** The host's code has read `ctx.messages`. */
  onHistoryRead?(): void;
  store(blueprint: Blueprint): Store | undefined;
  /** Stands in for the store when there is none. */
  readonly ledger: Ledger;
  readonly strays: Strays;
  /** Tells of the Thread's row now and then, until the function that it returns is called. */
  watch(store: Store, threadId: string, watcher: Watcher): () => void;
  readonly clock: Clock;
  newId(kind: 'thread' | 'run' | 'writer' | 'call' | 'wait'): string;
  random(): number;
}

export type Mode = 'run' | 'stream' | 'start';

/** What a Run was started with. It never changes. */
export interface Setup {
  readonly blueprint: Blueprint;
  readonly world: World;
  readonly mode: Mode;
  readonly options: RunOptions;
  readonly limits: Limits;
  readonly store: Store | undefined;
  readonly threadId: string;
  readonly runId: string;
  /** It is `agent.compact`'s. */
  readonly onlyCompacts?: boolean;
  /** It is a worker's, and is refused with `conflict` if the Thread turns out not to be due. */
  readonly onlyIfDue?: boolean;
}

/** Enough to check input and to call the host's hooks. `agent.answer` has this much, and no actor. */
export interface RunBase {
  readonly setup: Setup;
  readonly workspace: Workspace;
  readonly reporter: Reporter;
  readonly resources: Resources;
}

export interface LiveRun extends RunBase {
  /** The call whose sub-agent this Run is. */
  readonly parent: LiveCall | undefined;
  readonly link: Link<RunMachineEvent, RunActor>;
  readonly intake: Intake;
  readonly commands: Commands;
  readonly requests: Requests;
  /** The calls that have not ended, and the steps inside them, by id. */
  readonly calls: Map<string, LiveCall>;
  /** The calls of the current request that were offered a start before its reply had finished. */
  early: readonly LiveCall[];
  readonly tally: Tally;
  startSubagent(call: LiveCall, blueprint: Blueprint, input: RunInput): LiveRun;
}

/** Why a call is not going well, in words that the model may see. Only the host sees `thrown`. */
export interface Trouble {
  readonly code: CallErrorCode;
  readonly text: string;
  readonly thrown?: unknown;
  /** `reconcile` found that the call did nothing. */
  readonly isCleared?: boolean;
}

/** What a call's latest checks found. */
export interface Checked {
  readonly verdict: Verdict;
  readonly resources: readonly string[];
  /** What a person would be asked about, and the reason that they would read. */
  readonly objections: readonly string[];
  readonly reason: string | undefined;
  readonly quorums: readonly Quorum[];
  /** The approvals that still count, if it must wait again only because they are too few. */
  readonly votes: readonly AnswerRecord[];
  /** Whose earlier approval covers it. */
  readonly rememberedBy?: { readonly by: string | undefined } | undefined;
  /** The earlier calls that this one may repeat, and the key that it takes over from an equal one. */
  readonly repeats: Repeated;
  readonly inheritedKey: string | undefined;
}

/** What a call keeps to itself while its reply still streams. */
export interface Early {
  /** The provider's part of the reply. */
  readonly part: { readonly toolCallId: string };
  readonly scratch: Thread;
  readonly facts: CallFact[];
  /** What the reply's early calls have set in `ctx.deps.state`. They share it. */
  readonly state: Map<StateNamespace, Json>;
}

/** What a body asks of a person. `objection` stands for all of it. */
export interface Question {
  readonly objection: string;
  readonly reason: string;
  readonly details: Json | undefined;
  readonly quorums: readonly Quorum[];
}

/** What makes a live call a step. */
export interface StepOf {
  readonly call: LiveCall;
  readonly question?: Question | undefined;
  readonly schema?: Validator['validate'] | undefined;
  /** Tells the body that the step has begun to wait, or has ended. */
  onRest(): void;
}

/** One run of a body from the top. */
export interface LiveBody {
  /** Whether it has something to do at the next tick. */
  readonly isBusy: boolean;
  /** Whether any of its steps has got further. */
  readonly hasMoved: boolean;
  /** Passes a cancel or a park on to its steps. */
  stop(how: 'cancel' | 'park'): void;
  /** A step has been answered or settled, or its deadline has passed. */
  notice(stepId: string): void;
  judgeFit(): void;
}

/** One call or one step, from when its step is dispatched until it ends. Only that call's own effects change it. */
export interface LiveCall extends CallRef {
  readonly run: LiveRun;
  readonly id: string;
  /** `undefined` if the model named no tool of ours. */
  readonly entry: Entry | undefined;
  readonly link: Link<CallMachineEvent, CallActor>;
  /** Validated. The checks get it frozen and each try gets a copy, so that none can change what another sees. */
  args: unknown;
  checked: Checked | undefined;
  /** When its approval runs out, until it has started. */
  deadline: number;
  credentials: Map<string, Credential> | undefined;
  /** Tries that this Run has begun, and tries for which it has recorded an intent. */
  tries: number;
  intents: number;
  subagent: LiveRun | undefined;
  body: LiveBody | undefined;
  step: StepOf | undefined;
  /** Set until the reply that it came from is in history. */
  early: Early | undefined;
  /** What the latest try gave: the host's value, the model's, and the turn's output. */
  value: unknown;
  result: BoundedResult | undefined;
  finish: { readonly value: Json } | undefined;
  trouble: Trouble | undefined;
  /** What a try gave after it had been given up on, while the call was still open. */
  cameBack: { readonly value: unknown } | undefined;
}

export const rootOf = (run: LiveRun): LiveRun => (run.parent ? rootOf(run.parent.run) : run);

/** A Run and the sub-agents that are live below it. */
export function* treeOf(run: LiveRun): Generator<LiveRun> {
  yield run;
  for (const { subagent } of run.calls.values()) if (subagent) yield* treeOf(subagent);
}

/** Finds a live call of a Run or of a sub-agent below it, by its own id or that of its wait. */
export function liveCallIn(run: LiveRun, id: string): LiveCall | undefined {
  const ref = run.workspace.isOpen ? run.workspace.thread.open.get(id) : undefined;
  const callId = ref?.transcript.calls[ref.index]?.id ?? id;
  for (const { calls } of treeOf(run)) if (calls.has(callId)) return calls.get(callId);
  return undefined;
}

function workOf(runId: string, call: LiveCall | undefined): Work {
  if (call === undefined) return { type: 'request', runId };
  const { id, step } = call;
  return step ? { type: 'call', runId, id: step.call.id, stepId: id } : { type: 'call', runId, id };
}

/** Starts work inside the `around` hooks of this Run's plugins and those above it. */
export function around(run: LiveRun, call: LiveCall | undefined, start: () => void): void {
  const { runId } = run.setup;
  let proceed = start;
  for (let each: LiveRun | undefined = run; each; each = each.parent?.run) {
    if (each.resources.isEmpty) continue;
    proceed = each.resources.around(workOf(runId, call), proceed);
  }
  proceed();
}
