import type { Context } from '@temporalio/activity';
import type { Awaitable } from '../../base/awaitable.ts';
import { asError, callHost, type ErrorCode } from '../../base/errors.ts';
import { type JsonObject, toJsonText } from '../../base/json.ts';
import type { Agent } from '../../define/agent.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Run } from '../../define/run.ts';
import { isStillAt, wasWrittenBy } from '../../store/lease.ts';
import { readThread } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import type { ThreadState } from '../../thread/format.ts';
import { unchangedSince } from '../revision.ts';
import { type EndingNote, hasEnded, type NotedThread, noteEnding, readNoted, readRow } from './notes.ts';
import type { SegmentInput, SegmentResult } from './protocol.ts';

/** Rebuilds a Run's bindings on the worker. `metadata` is bound as well, unless the result has its own. */
export type BindingsFor = (thread: {
  readonly threadId: string;
  readonly owner: string | undefined;
  readonly metadata: JsonObject;
}) => Awaitable<Bindings | undefined>;

export interface Segment extends SegmentInput {
  readonly agent: Agent<unknown>;
  readonly store: Store;
  readonly bindings: BindingsFor | undefined;
  readonly activity: Context;
}

const LEASE_POLL_MS = 200;
const SAVE_AGAIN_MS = 1000;

/** These say nothing about the Run: somebody else has the Thread, or the store is away. The activity is retried. */
const NOT_AN_ENDING: readonly ErrorCode[] = ['conflict', 'lease_lost', 'store_failed', 'invalid_store'];

/**
 * Temporal also aborts an activity when its worker shuts down or its heartbeat is late. Nobody asked to cancel the
 * Run then, so it stops at its next step and another worker goes on.
 */
async function follow(run: Run<unknown>, { cancellationSignal: signal }: Context): Promise<void> {
  const stop = (): unknown => run.send({ type: signal.reason.message === 'CANCELLED' ? 'cancel' : 'suspend' });
  signal.addEventListener('abort', stop);
  try {
    for await (const _ of run); // Events that nobody reads would pile up.
  } finally {
    signal.removeEventListener('abort', stop);
  }
}

interface Attempt {
  readonly ending: EndingNote;
  readonly runId: string | undefined;
  /** The Run's last state, if that holds results which the store lacks. */
  readonly unsaved?: ThreadState | undefined;
}

async function runOnce(segment: Segment, thread: NotedThread, state: ThreadState): Promise<Attempt> {
  const { threadId, owner, metadata } = thread;
  const { activity } = segment;
  let runId: string | undefined;
  try {
    const binding = callHost("The worker's bindings", () => segment.bindings?.({ threadId, owner, metadata }));
    const given = await Promise.race([binding, activity.cancelled]);
    activity.cancellationSignal.throwIfAborted();
    // Not a spread, which would lose a policy that is a method of the host's own class.
    const bindings = Object.create(given ?? {}, { metadata: { value: given?.metadata ?? metadata, enumerable: true } });
    const run = segment.agent.stream({ answers: [] }, { threadId, owner, bindings, state });
    runId = run.runId;
    await follow(run, activity);
    const { status, output, error, pending, state: last } = await run.result;
    const expiries = pending.flatMap(({ expiresAt }) => expiresAt ?? []);
    const expiresAt = expiries.length > 0 ? Math.min(...expiries) : undefined;
    const json = status === 'completed' ? JSON.parse(toJsonText(output)) : undefined;
    return { runId, ending: { status, output: json, error, expiresAt }, unsaved: last.unsaved ? last : undefined };
  } catch (thrown) {
    activity.cancellationSignal.throwIfAborted();
    const error = asError(thrown, 'callback_failed', "The worker could not use the Run's bindings or output");
    return { runId, ending: { status: 'failed', error } };
  }
}

/** A Run that the store has failed may hold a tool's result, which a retry of the activity would find unknown. */
async function runUntilSaved(segment: Segment, thread: NotedThread, state: ThreadState): Promise<Attempt> {
  let attempt = await runOnce(segment, thread, state);
  for (let { unsaved } = attempt; unsaved; ) {
    await segment.activity.sleep(SAVE_AGAIN_MS);
    const row = await readRow(segment.store, segment.threadId).catch(() => 'away' as const);
    if (row === 'away') continue;
    if (!row || !wasWrittenBy(row, unsaved.unsaved)) break;
    attempt = await runOnce(segment, thread, unsaved);
    unsaved = attempt.unsaved ?? (attempt.ending.error?.code === 'store_failed' ? unsaved : undefined);
  }
  return attempt;
}

/** Waits out whoever holds the Thread. After a worker's death that takes the rest of its lease. */
async function readFreeThread({ store, threadId, activity }: Segment): Promise<NotedThread | undefined> {
  for (;;) {
    const thread = await readNoted(store, threadId);
    if (thread?.status !== 'running') return thread;
    await activity.sleep(LEASE_POLL_MS);
  }
}

const resultOf = ({ status, expiresAt }: EndingNote): SegmentResult =>
  status === 'suspended' ? { ended: false, dueInMs: expiresAt && expiresAt - Date.now() } : { ended: true };

const ENDED: SegmentResult = { ended: true };
const GO_ON: SegmentResult = { ended: false, dueInMs: 0 };

export async function runSegment(segment: Segment): Promise<SegmentResult> {
  const { agent, store, threadId, activity } = segment;
  const before = await readFreeThread(segment);
  if (before === undefined) return ENDED;
  if (segment.cancel) return agent.cancel(threadId).then(() => ENDED);
  if (before.ending && Date.now() < (before.ending.expiresAt ?? Infinity)) return resultOf(before.ending);
  // A Run outside Temporal has ended it. On a retry, it may be this segment's own Run, which died before its note.
  if (hasEnded(before.status) && activity.info.attempt === 1) return ENDED;

  // A cancel needs no worker, so it may come at any moment until the Run has the Thread. The Run must not undo it.
  const found = await readThread(store.backend, threadId);
  if (!found || !isStillAt(found.row, before.version)) return GO_ON;
  const { ending, runId } = await runUntilSaved(segment, before, unchangedSince(found.thread));
  if (ending.error && NOT_AN_ENDING.includes(ending.error.code)) throw ending.error;
  for (;;) {
    const after = await readRow(store, threadId);
    if (after === undefined || after.status === 'cancelled') return ENDED;
    // A Run that was asked to stop may have work left, or may have been cancelled before it had the Thread.
    if (activity.cancellationSignal.aborted && !hasEnded(after.status)) return GO_ON;
    if (!isStillAt(after, before.version) && !wasWrittenBy(after, runId)) return GO_ON;
    if (await noteEnding(store, after, ending)) return resultOf(ending);
  }
}
