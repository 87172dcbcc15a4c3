import type { OpenCall, Traits } from '../../../machines/domain.ts';
import { copyPlain } from '../../base/json.ts';
import { type Entry, NO_TRAITS, PROVIDER_TRAITS } from '../../define/catalog.ts';
import { apply } from '../../thread/apply.ts';
import type { CallFact } from '../../thread/facts.ts';
import type { CallRecord } from '../../thread/format.ts';
import { argsAt, type CallRef, openCallsOf, partOf, recordAt, type Thread, waitOf } from '../../thread/thread.ts';
import { viewOfStep } from '../../thread/view.ts';
import type { LiveCall, LiveRun, RunBase, StepOf } from '../live/live.ts';
import { Link } from '../live/scope.ts';
import { entryIfAny } from './entry-for.ts';

/** What the call chart needs to know about how far a call has got. With no `traits`, they follow from its record. */
export function openCallOf(thread: Thread, ref: CallRef, traits: Traits | undefined, jitter: number): OpenCall {
  const record = recordAt(ref);
  const { id, started } = record;
  const hasSteps = traits?.hasSteps ?? started?.idempotency === 'steps';
  // A tool that no longer has steps would do from the top what they have done.
  const waitedFor = started?.idempotency === 'steps' && !hasSteps ? undefined : waitOf(record)?.for;
  const hasTranscript = thread.subagent(id) !== undefined;
  const acts = hasTranscript || (started !== undefined && started.idempotency !== 'read-only');
  const lostTries = hasSteps ? 0 : (started?.tries ?? (hasTranscript && waitedFor === undefined ? 1 : 0));
  const isUnwinding = record.unwinding !== undefined;
  return { id, traits: traits ?? { ...NO_TRAITS, acts, hasSteps }, waitedFor, lostTries, isUnwinding, jitter };
}

function traitsOf({ entry }: LiveCall, { started, approvalId, reopened, step }: CallRecord): Traits | undefined {
  if (approvalId !== undefined) return PROVIDER_TRAITS;
  if (entry === undefined || started === undefined) return entry?.traits;
  // It is only asked about again. Once the model has heard of a call, only the model makes it anew.
  if (reopened && started.idempotency !== 'steps' && !entry.traits.hasSteps)
    return { ...entry.traits, maxTries: 1, acts: true, ...(!step && { maxReconciledTries: 0 }) };
  if (started.idempotency === entry.idempotency) return entry.traits;
  // A try is safe to repeat only if the tool was idempotent, in the same way, when that try started.
  return {
    ...entry.traits,
    maxTries: 1,
    acts: true,
    hasSteps: false,
    ...(started.idempotency === 'steps' && { reconciles: false }),
  };
}

export const asOpenCall = (call: LiveCall): OpenCall =>
  openCallOf(call.run.workspace.thread, call, traitsOf(call, recordAt(call)), call.run.setup.world.random());

export function liveCallOf(run: LiveRun, ref: CallRef, entry: Entry | undefined): LiveCall {
  const call: LiveCall = {
    run,
    transcript: ref.transcript,
    index: ref.index,
    id: recordAt(ref).id,
    entry,
    link: new Link(run.link.fault),
    args: undefined,
    checked: undefined,
    deadline: Infinity,
    credentials: undefined,
    tries: 0,
    intents: 0,
    subagent: undefined,
    body: undefined,
    step: undefined,
    early: undefined,
    value: undefined,
    result: undefined,
    finish: undefined,
    trouble: undefined,
    cameBack: undefined,
  };
  run.calls.set(call.id, call);
  return call;
}

/** Gives an early call its place in history. */
function adopt(call: LiveCall, { transcript, index }: CallRef): void {
  const { workspace, reporter } = call.run;
  const { facts = [], state } = call.early ?? {};
  Object.assign(call, { transcript, index, early: undefined });
  for (const fact of facts) workspace.session.record(fact);
  for (const [namespace, value] of state ?? []) namespace.set(value);
  state?.clear();
  reporter.letGo(call.id);
}

/** Makes a live call of each open one, for the machine to spawn. */
export function openCallsFor(run: LiveRun, refs = openCallsOf(run.workspace.transcript)): OpenCall[] {
  const { transcript, bound } = run.workspace;
  return refs.map((ref) => {
    const record = recordAt(ref);
    const { id, tool, toolId, approvalId } = record;
    const isOurs = approvalId === undefined && !(record.phase === 'active' && record.problem);
    const named = !isOurs
      ? undefined
      : ref.transcript === transcript
        ? bound.catalog.entries.get(tool)
        : entryIfAny(run, ref);
    const started = run.early.length > 0 ? run.calls.get(id) : undefined;
    if (started) adopt(started, ref);
    return asOpenCall(started ?? liveCallOf(run, ref, named?.id === toolId ? named : undefined));
  });
}

/** The Run above a sub-agent may close its calls while the cancel is still in a busy mailbox. */
export const hasEnded = (call: CallRef): boolean => recordAt(call).phase === 'ended';

export function record(call: LiveCall, fact: CallFact): void {
  if (call.early) {
    apply(call.early.scratch, fact);
    call.early.facts.push(fact);
  } else if (!hasEnded(call)) call.run.workspace.session.record(fact);
}

export function announceStart({ reporter }: RunBase, ref: CallRef): void {
  const known = recordAt(ref);
  const { id, tool, toolId } = known;
  reporter.emit?.({
    type: 'call-start',
    id,
    tool,
    toolId,
    toolCallId: partOf(ref.transcript, known).toolCallId,
    args: copyPlain(argsAt(ref), false),
  });
}

export const announceStep = (step: LiveCall): void =>
  step.run.reporter.emit?.({ type: 'call-step', id: (step.step as StepOf).call.id, step: viewOfStep(step) });
