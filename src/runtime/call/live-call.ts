import type { ActorRefFrom, AnyActorRef } from 'xstate';
import type { Ticket } from '../../../machines/domain.ts';
import type { CallMachineEvent } from '../../../machines/events.ts';
import type { toolCallMachine } from '../../../machines/tool-call.ts';
import type { CallErrorCode } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import type { Credential } from '../../define/bindings.ts';
import { type Entry, NO_TRAITS } from '../../define/catalog.ts';
import type { BoundedResult, CallRecord, Verdict } from '../../thread/format.ts';
import type { Place } from '../../thread/thread.ts';
import type { Transcript } from '../../thread/transcript.ts';
import type { LiveRun } from '../run/live-run.ts';
import { watchStates } from '../xstate/watch.ts';

export type CallActor = ActorRefFrom<typeof toolCallMachine>;

/** Why a call is not going well, in words that the model may see. Only the host sees `thrown`. */
export interface Trouble {
  readonly code: CallErrorCode;
  readonly text: string;
  readonly thrown?: unknown;
}

const NO_RESOURCES = Object.freeze([]);

/** The data that one call's effects work on. */
export class LiveCall implements Place {
  readonly run: LiveRun;
  readonly transcript: Transcript;
  readonly index: number;
  readonly id: string;
  /** `undefined` if the model named no tool of ours. */
  readonly entry: Entry | undefined;
  actor: CallActor | undefined;
  /** Validated. The checks get it frozen and each try gets a copy, so that none can change what another sees. */
  args: unknown;
  verdict: Verdict | undefined;
  resources: readonly string[] = NO_RESOURCES;
  /** The key of an earlier, equal call whose outcome is unknown. */
  inheritedKey: string | undefined;
  credentials: Map<string, Credential> | undefined;
  /** Identifies the work in flight. A report from any other is late, and is dropped. */
  epoch = 0;
  /** Tries that this Run has started. */
  tries = 0;
  abortController: AbortController | undefined;
  subagent: LiveRun | undefined;
  value: unknown;
  result: BoundedResult | undefined;
  trouble: Trouble | undefined;
  /** The host has answered a call of this call's sub-agent, and so wants the sub-agent to go on. */
  answeredInside = false;
  /** An earlier Run had begun it, and the machine has yet to be told. */
  isRestored: boolean;
  ended = false;

  constructor(run: LiveRun, index: number) {
    const { id, tool, toolId, problem, approvalId, waiting, started } = run.transcript.call(index);
    const entry = problem || approvalId !== undefined ? undefined : run.bound.catalog.entries.get(tool);
    this.run = run;
    this.transcript = run.transcript;
    this.index = index;
    this.id = id;
    this.isRestored = waiting !== undefined || started !== undefined;
    this.entry = entry?.id === toolId ? entry : undefined;
  }

  get record(): CallRecord {
    return this.transcript.call(this.index);
  }

  /** The Thread has moved on without this call, whose cancel is still in the mailbox of a busy Run above it. */
  get isOvertaken(): boolean {
    return this.run.root.untouched !== undefined || this.record.outcome !== undefined;
  }

  get key(): string {
    const { started } = this.record;
    return (started ? started.key : this.inheritedKey) ?? this.id;
  }

  update(change: Partial<CallRecord>): void {
    this.transcript.updateCall(this.index, change);
  }

  report(event: CallMachineEvent, trouble?: Trouble): void {
    if (this.ended) return;
    if (trouble) this.trouble = trouble;
    this.actor?.send(event);
  }
}

function ticketOf({ id, entry, record: { waiting, started } }: LiveCall): Ticket {
  const traits = entry?.traits ?? NO_TRAITS;
  // A try is safe to repeat only if the tool was idempotent, in the same way, when that try started.
  const sameTerms = started === undefined || started.idempotency === entry?.tool.idempotency;
  return {
    id,
    traits: sameTerms ? traits : { ...traits, maxTries: 1, acts: true },
    waitedFor: waiting?.for,
    lostTries: started?.tries ?? 0,
  };
}

/** Makes a live call of each open one, for the machine to spawn. */
export function ticketsOf(run: LiveRun): Ticket[] {
  return run.transcript.openCalls().map((index) => {
    const call = new LiveCall(run, index);
    run.calls.set(call.id, call);
    return ticketOf(call);
  });
}

/** The live call of a child actor. The first effect that a child asks for introduces the two. */
export function spawned(run: LiveRun, id: string, actor: AnyActorRef): LiveCall {
  const call = run.calls.get(id) as LiveCall;
  if (call.actor) return call;
  call.actor = actor as CallActor;
  if (run.emit) {
    announceStart(run, call);
    watchStates(run, actor, id);
  }
  return call;
}

export function announceStart(run: LiveRun, { transcript, index }: Place): void {
  const record = transcript.call(index);
  const { id, tool, toolId } = record;
  run.emit?.({
    type: 'call-start',
    id,
    tool,
    toolId,
    toolCallId: transcript.partOf(record).toolCallId,
    args: copyPlain(transcript.argsOf(record), false),
  });
}
