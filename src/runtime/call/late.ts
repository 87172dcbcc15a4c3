// A tool that is given up on may still finish. What it gives then settles its call, wherever the Thread is by then.
import { isForModel } from '../../base/errors.ts';
import type { Limits } from '../../base/limits.ts';
import { type LateResult, MAIL } from '../../store/layout.ts';
import { LeaseSession } from '../../store/lease.ts';
import { readThread } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import type { AnswerRecord, BoundedResult, SavedAnswer } from '../../thread/format.ts';
import { textOf } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import { type Recorder, recordIn } from '../../thread/step.ts';
import { type CallRef, isUnknown, partOf, pathTo, recordAt } from '../../thread/thread.ts';
import { type LiveCall, type LiveRun, rootOf, type Setup } from '../live/live.ts';
import type { Scope } from '../live/scope.ts';
import type { Stray } from '../live/strays.ts';
import { encodeValue, maxBytesOf } from './fit-result.ts';
import { hasEnded } from './open-call.ts';
import { redact } from './redact.ts';

/** Records that an unknown outcome is now known, and tells the nearest model that is still at work. */
function recordSettled(recorder: Recorder, ref: CallRef, answer: AnswerRecord, detail: string, limits: Limits): void {
  const record = recordAt(ref);
  const text =
    answer.type === 'resolve' ? `It took effect. Its result: ${detail}` : `It did not take effect: ${detail}`;
  const { output } = cut(textResult('text', text), limits.resultBytes);
  const path = pathTo(ref);
  const { transcript } = path.find((each) => hasEnded(each)) ?? ref;
  const { toolCallId } = partOf(ref.transcript, record);
  recorder.record({ type: 'settled', id: record.id, answer });
  recordIn(recorder, transcript, {
    type: 'note',
    text: `[The outcome of the call to ${record.tool} (${toolCallId}) is now known. ${outputText(output)}]`,
  });
}

/** Settles an unknown call with a `resolve` or a `reject`. */
export function recordAnswerAsSettled(recorder: Recorder, ref: CallRef, saved: SavedAnswer, limits: Limits): void {
  const { value, content, args: _, ...answer } = saved;
  const result = content ? textOf(content) : JSON.stringify(value ?? null);
  recordSettled(
    recorder,
    ref,
    answer,
    saved.type === 'resolve' ? result : (saved.reason ?? 'no reason was given'),
    limits,
  );
}

/** Gives a call its result, if it has started and is still without one. It says whether that was so. */
export function recordLate(recorder: Recorder, { id, outcome, result }: LateResult, { world, limits }: Setup): boolean {
  const ref = recorder.thread.find(id);
  const record = ref && recordAt(ref);
  if (!ref || !record?.started || (record.phase === 'ended' && !isUnknown(record))) return false;
  const answer = { type: outcome === 'ok' ? 'resolve' : 'reject', at: world.clock.now() } as const;
  if (record.phase === 'ended') recordSettled(recorder, ref, answer, outputText(result.output), limits);
  else recorder.record({ type: 'result', id, outcome, result });
  return true;
}

/** Has a Run take a stray's result, for as long as it has the Thread. */
export function watchStray(run: LiveRun, stray: Stray | undefined): void {
  const { workspace, tally, setup, reporter } = rootOf(run);
  stray?.takers.add((late) => {
    if (tally.ending) return false;
    if (!recordLate(workspace.session, late, setup)) return true;
    const { id, outcome, result } = late;
    const message = outputText(result.output);
    const answer =
      outcome === 'ok'
        ? { type: 'resolve' as const, id, value: result.output.value }
        : { type: 'reject' as const, id, message };
    reporter.emit?.({ type: 'answer', answer });
    workspace.session.save();
    return true;
  });
}

/** One write that takes the Thread's mail and this result, and leaves its status as it is. False if a Run holds it. */
async function collect(store: Store, late: LateResult, setup: Setup): Promise<boolean> {
  const found = await readThread(store.backend, setup.threadId);
  if (found === undefined) return true;
  const { row, thread, mail } = found;
  if (row.status === 'running') return false;
  const holder = { id: setup.world.newId('writer'), agent: setup.blueprint.identity.name, now: setup.world.clock.now };
  const session = new LeaseSession(store, thread, found, { ...holder, amends: row.version });
  const taken = [...mail.map(([, each]) => each), late].filter((each) => recordLate(session, each, setup));
  if (taken.length + mail.length > 0) await session.end(row.status);
  return true;
}

/** For about ten minutes. By then the result is in the Thread's inbox, where its next writer finds it. */
const DELIVERY_TRIES = 30;

async function deliver(store: Store, late: LateResult, setup: Setup): Promise<void> {
  const post = async () => store.backend.post(setup.threadId, [MAIL + late.id, JSON.stringify(late)]);
  for (let tries = 0; tries < DELIVERY_TRIES; tries++) {
    if (await collect(store, late, setup).catch(() => false)) return;
    await post().catch(() => {});
    await new Promise((resume) => setTimeout(resume, Math.min(30_000, 100 * 2 ** tries)).unref());
  }
}

/** The tries that have been given up on, by their scopes. Only the tool's own promise holds those. */
const strays = new WeakMap<Scope<never>, Stray>();
/** Results that came while a later try of their call was under way. */
const early = new WeakMap<LiveCall, LateResult>();

export function giveUpOn(call: LiveCall): void {
  const stray = call.run.setup.world.strays.add(call.id);
  strays.set(call.link.scope, stray);
  if (stray.running === 1) watchStray(call.run, stray);
}

/** For a call that has just ended unknown: an earlier try may have shown what happened. */
export function settleIfKnown(call: LiveCall): void {
  const late = early.get(call);
  if (late) recordLate(call.run.workspace.session, late, call.run.setup);
}

type Given = { readonly value: unknown } | { readonly thrown: unknown };

function lateResultOf(call: LiveCall, scope: Scope<never>, given: Given): LateResult | undefined {
  const late = (outcome: LateResult['outcome'], result: BoundedResult): LateResult => ({
    type: 'late-result',
    id: call.id,
    outcome,
    result: cut(result, maxBytesOf(call)),
  });
  if ('value' in given) return late('ok', encodeValue(call, given.value).result);
  // An error shows that nothing happened only if this was the one try, and the abort cannot be what caused it.
  const isProof = isForModel(given.thrown) && recordAt(call).started?.tries === 1 && !scope.isListening;
  return isProof
    ? late('failed', textResult('error-text', redact((given.thrown as Error).message, call.credentials)))
    : undefined;
}

/** Takes what a try gave, if that try had been given up on. */
export function cameLate(call: LiveCall, scope: Scope<never>, given: Given): void {
  const stray = strays.get(scope);
  if (stray === undefined) return;
  const { setup, tally } = rootOf(call.run);
  setup.world.strays.remove(call.id, stray);
  const late = lateResultOf(call, scope, given);
  if (late === undefined) return;
  if (call.run.calls.has(call.id)) {
    if (late.outcome === 'ok') early.set(call, late);
    return;
  }
  setup.world.strays.land(late);
  const { store } = setup;
  const isTaken = [...stray.takers].map((take) => take(late)).includes(true);
  // The call's own Run may still be writing its ending.
  if (store && !isTaken) Promise.allSettled([tally.handle.result]).then(() => deliver(store, late, setup));
}
