import type { Awaitable } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { isSameJson } from '../../base/json.ts';
import { ClaimSession, type Claims, claimPause, isPaused } from '../../store/claim.ts';
import type { LateResult } from '../../store/layout.ts';
import { LeaseSession, wasWrittenBy } from '../../store/lease.ts';
import { checkOwner } from '../../store/owner.ts';
import { type Found, readThread } from '../../store/read.ts';
import { busy, conflict } from '../../store/session.ts';
import type { Store } from '../../store/store.ts';
import { dueAtOf } from '../../thread/due.ts';
import { readState, type SizedState } from '../../thread/read-state.ts';
import { outputText } from '../../thread/results.ts';
import { recordAt, Thread } from '../../thread/thread.ts';
import { outputAt, unknownCallsIn } from '../../thread/view.ts';
import { type Arrears, NO_ARREARS } from '../live/intake.ts';
import type { LiveRun, RunBase, Setup } from '../live/live.ts';
import { recordArrears } from './admit.ts';
import { isCancellable, recordCancel, recordMail } from './mail.ts';

const claimsOf = ({ world, blueprint }: Setup): Claims => ({
  ledger: world.ledger,
  claim: blueprint.config.claim,
  now: world.clock.now,
});

function givenState({ options, threadId, world }: Setup): SizedState | undefined {
  if (options.state === undefined) return undefined;
  const given = readState(options.state, world.ledger.vouches);
  if (given.state.threadId !== threadId) {
    throw new RunchartError(
      'invalid_input',
      `options.threadId is '${threadId}', but the state is of Thread '${given.state.threadId}'. Pass only one, or use forkState().`,
    );
  }
  checkOwner(given.state, threadId, options.owner);
  return given;
}

/** A Thread that no store has. A pause that a store has had must not be resumed behind that store's back. */
function unstored({ threadId, store }: Setup, given: SizedState | undefined): Thread {
  const thread = new Thread(threadId, given?.state, given?.bytes);
  if (given?.state.stored && isPaused(thread)) {
    throw new RunchartError(
      store ? 'not_found' : 'store_required',
      `Thread '${threadId}' paused in a store, and ${store ? 'this store does not have it' : 'this agent has none'}. Use that store, or go on from forkState().`,
    );
  }
  return thread;
}

/** The results in a state that could not be saved, for calls that the store knows only to have started. */
function unsavedResults(stored: Thread, held: Thread): LateResult[] {
  const lacking = [...stored.openCalls(), ...unknownCallsIn(stored)].filter((ref) => recordAt(ref).started);
  return lacking.flatMap((ref) => {
    const { id } = recordAt(ref);
    const { parent } = ref.transcript;
    const transcript = parent ? held.below(recordAt(parent).id) : held.root;
    const record = transcript?.calls[ref.index];
    if (!transcript || record?.id !== id || (record.outcome !== 'ok' && record.outcome !== 'failed')) return [];
    const output = outputAt({ transcript, index: ref.index });
    const result = record.result ?? (output && { output, bytes: Buffer.byteLength(outputText(output)) });
    return result ? { type: 'late-result', id, outcome: record.outcome, result } : [];
  });
}

/** What the capabilities set beside those results. */
const unsavedNamespaces = (stored: Thread, held: Thread): Arrears['namespaces'] =>
  stored.transcripts().flatMap((transcript) => {
    const { namespaces = [] } = (transcript.parent ? held.subagent(recordAt(transcript.parent).id) : held.root) ?? {};
    const unsaved = namespaces.filter((own) => !transcript.namespaces.some((saved) => isSameJson(saved, own)));
    return unsaved.map((namespace) => [transcript, namespace] as const);
  });

/**
 * Records the commands in the inbox of a Thread that has just been opened, since they came before any new input. Late
 * results are given back, to be recorded with that input.
 */
export function openMail(run: RunBase, { mail, row }: Found): LateResult[] {
  const inbox = (run.workspace.session as LeaseSession).takeMail(mail).map(([, each]) => each);
  for (const each of inbox) if (each.type === 'answer' || each.type === 'signal') recordMail(run, each);
  const isCancel = inbox.some(({ type }) => type === 'cancel');
  if (isCancel && row.status !== 'running' && isCancellable(run.workspace.thread, row.status)) recordCancel(run);
  return inbox.filter((each) => each.type === 'late-result');
}

/** A worker leaves alone a Thread that is no longer due, or that was listed only for mail which changes nothing. */
async function checkDue(run: LiveRun, found: Found | undefined): Promise<void> {
  const { workspace, setup, intake } = run;
  const status = found?.row.status;
  if (status === 'crashed') return;
  if (status && status !== 'stuck' && status !== 'running') {
    recordArrears(run, intake.arrears);
    intake.arrears = NO_ARREARS;
    if (dueAtOf(workspace.thread, status) <= setup.world.clock.now()) return;
    if (found?.mail.length || !found?.position) await workspace.session.end(status);
  }
  throw conflict(setup.threadId);
}

/** The store's copy is the one that is used. A given state has to be of the same revision, or hold what it lacks. */
function checkFound(found: Found, given: SizedState | undefined, { threadId, options }: Setup): Arrears {
  const { row, thread } = found;
  checkOwner(thread, threadId, options.owner);
  // A Run that could not save its ending could not give up its lease either, and has stopped.
  const isOwnLease = wasWrittenBy(row, given?.state.unsaved);
  if (row.status === 'running' && !isOwnLease) throw busy(threadId);
  const held = given?.state.unsaved === undefined ? undefined : new Thread(threadId, given.state);
  const results = held ? unsavedResults(thread, held) : [];
  const isLatest = given === undefined || given.state.revision === thread.revision;
  if (!isLatest && !isOwnLease && results.length === 0) throw conflict(threadId);
  const namespaces = held && isOwnLease ? unsavedNamespaces(thread, held) : [];
  return { results, namespaces };
}

async function openStored(run: LiveRun, store: Store, given: SizedState | undefined): Promise<void> {
  const { setup, link } = run;
  const { threadId, options, world } = setup;
  // An id that has just been made up is in no store.
  const isNamed = options.threadId !== undefined || given !== undefined;
  const found = isNamed ? await readThread(store.backend, threadId) : undefined;
  if (found) run.intake.arrears = checkFound(found, given, setup);
  if (found?.row.status !== 'running') run.intake.foundStatus = found?.row.status;
  const thread = found?.thread ?? unstored(setup, given);
  const session = new LeaseSession(store, thread, found, {
    id: setup.runId,
    agent: setup.blueprint.identity.name,
    now: world.clock.now,
    onTaken: () => link.send({ type: 'lease.taken' }),
    onFault: link.fault,
    beforeImport: (waits) => claimPause(claimsOf(setup), thread, waits),
  });
  run.workspace.open(session);
  if (found?.mail.length) {
    const { results, namespaces } = run.intake.arrears;
    run.intake.arrears = { results: [...openMail(run, found), ...results], namespaces };
  }
  if (setup.onlyIfDue) await checkDue(run, found);
}

/** Gives a Run its Thread: at once from a state or a new one, and by a promise from a store. */
export function openThread(run: LiveRun): Awaitable<void> {
  const { setup } = run;
  const given = givenState(setup);
  if (setup.store) return openStored(run, setup.store, given);
  run.workspace.open(new ClaimSession(unstored(setup, given), claimsOf(setup), given?.state.pausedIn));
}
