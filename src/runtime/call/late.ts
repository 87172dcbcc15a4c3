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
import { type CallRef, hostOf, isUnknown, partOf, recordAt } from '../../thread/thread.ts';
import { type LiveCall, type LiveRun, rootOf, type Setup } from '../live/live.ts';
import type { Scope } from '../live/scope.ts';
import type { Stray } from '../live/strays.ts';
import { encodeValue, maxBytesOf, stepResultOf } from './fit-result.ts';
import { redact } from './redact.ts';
import { goOnAfter } from './wake.ts';

/** Tells the nearest model that is still at work about a call whose result it has had already. */
export function noteAbout(recorder: Recorder, ref: CallRef, news: string, text: string, limits: Limits): void {
  const record = recordAt(ref);
  const { output } = cut(textResult('text', text), limits.resultBytes);
  const { toolCallId } = partOf(ref.transcript, record);
  recordIn(recorder, hostOf(ref), {
    type: 'note',
    text: `[The outcome of the call to ${record.tool} (${toolCallId}) ${news}. ${outputText(output)}]`,
  });
}

function recordSettled(recorder: Recorder, ref: CallRef, answer: AnswerRecord, detail: string, limits: Limits): void {
  const text =
    answer.type === 'resolve' ? `It took effect. Its result: ${detail}` : `It did not take effect: ${detail}`;
  recorder.record({ type: 'settled', id: recordAt(ref).id, answer });
  noteAbout(recorder, ref, 'is now known', text, limits);
}

/** Settles an unknown call with a `resolve` or a `reject`. */
export function recordAnswerAsSettled(recorder: Recorder, ref: CallRef, saved: SavedAnswer, limits: Limits): void {
  const { value, content, args: _, ...answer } = saved;
  const { id, step } = recordAt(ref);
  if (step) {
    // Only its body hears of it, and then tells the model how the call ended.
    const isDone = saved.type === 'resolve';
    const result = isDone
      ? stepResultOf(value)
      : textResult('error-text', `It did not take effect: ${saved.reason ?? 'no reason was given'}`);
    recorder.record({ type: 'result', id, outcome: isDone ? 'ok' : 'failed', result, answer });
    return;
  }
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
  if (record.phase === 'ended' && !record.step) recordSettled(recorder, ref, answer, outputText(result.output), limits);
  else recorder.record({ type: 'result', id, outcome, result });
  return true;
}

/** Has a Run take a stray's result, for as long as it has the Thread. */
export function watchStray(run: LiveRun, stray: Stray | undefined): void {
  const { workspace, tally, setup, reporter } = rootOf(run);
  stray?.takers.add((late) => {
    if (tally.ending) return false;
    const ref = workspace.thread.find(late.id) as CallRef;
    if (!recordLate(workspace.session, late, setup)) return true;
    const { id, outcome, result } = late;
    const message = outputText(result.output);
    const answer =
      outcome === 'ok'
        ? { type: 'resolve' as const, id, value: result.output.value }
        : { type: 'reject' as const, id, message };
    reporter.emit?.({ type: 'answer', answer });
    workspace.session.save();
    goOnAfter(rootOf(run), ref);
    return true;
  });
}

/** One write that takes this result and those in the Thread's inbox, and leaves its status as it is. False if a Run holds it. */
async function collect(store: Store, late: LateResult, setup: Setup): Promise<boolean> {
  const found = await readThread(store.backend, setup.threadId);
  if (found === undefined) return true;
  const { row, thread, mail } = found;
  if (row.status === 'running') return false;
  const holder = { id: setup.world.newId('writer'), agent: setup.blueprint.identity.name, now: setup.world.clock.now };
  const session = new LeaseSession(store, thread, found, { ...holder, amends: row.version });
  const results = session.takeMail(mail.filter(([, { type }]) => type === 'late-result'));
  const taken = [...results.map(([, each]) => each as LateResult), late].filter((each) =>
    recordLate(session, each, setup),
  );
  if (taken.length + results.length > 0) await session.end(row.status);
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

export function giveUpOn(call: LiveCall): void {
  const stray = call.run.setup.world.strays.add(call.id);
  strays.set(call.link.scope, stray);
  if (stray.running === 1) watchStray(call.run, stray);
}

/** For a call that has just ended unknown: an earlier try may have shown what happened. */
export function settleIfKnown(call: LiveCall): void {
  const late = call.cameBack && lateResultOf(call, call.link.scope, call.cameBack);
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
  if ('value' in given) {
    const { result } = encodeValue(call, given.value);
    return call.step && result.bytes > maxBytesOf(call) ? undefined : late('ok', result);
  }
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
  const isOpen = call.run.calls.get(call.id) === call;
  if (isOpen && 'value' in given) call.cameBack = given;
  if (stray.running === 0) stray.onStop?.();
  const late = isOpen ? undefined : lateResultOf(call, scope, given);
  if (late === undefined) return;
  setup.world.strays.land(late);
  const { store } = setup;
  const isTaken = [...stray.takers].map((take) => take(late)).includes(true);
  // The call's own Run may still be writing its ending.
  if (store && !isTaken) Promise.allSettled([tally.handle.result]).then(() => deliver(store, late, setup));
}
