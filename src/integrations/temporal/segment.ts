import type { Context } from '@temporalio/activity';
import { isHopeless, keepsCrashing, leftAloneUntil } from '../../agent/crashes.ts';
import { closeStored, giveUpOn } from '../../agent/stored.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { asError, callHost, type ErrorCode } from '../../base/errors.ts';
import { type JsonObject, toJsonText } from '../../base/json.ts';
import type { Agent } from '../../define/agent.ts';
import type { Bindings } from '../../define/bindings.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import type { RunResult } from '../../define/result.ts';
import type { Run } from '../../define/run.ts';
import { REAL_WORLD } from '../../runtime/live/real-world.ts';
import { startIfDue, startRun } from '../../runtime/run/launch.ts';
import { isStillAt, wasWrittenBy } from '../../store/lease.ts';
import type { Store } from '../../store/store.ts';
import { LOOK_MS } from '../../store/watch.ts';
import type { ThreadState } from '../../thread/format.ts';
import { type Ending, hasEnded, type NotedThread, noteEnding, readNoted, readRow, reopen } from './notes.ts';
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

const SAVE_AGAIN_MS = 1000;

/** These say nothing about the Run: it has lost the Thread, or the store is away. The activity is retried. */
const NOT_AN_ENDING: readonly ErrorCode[] = ['lease_lost', 'store_failed', 'invalid_store'];

/**
 * Temporal also aborts an activity when its worker shuts down or its heartbeat is late. Nobody asked to cancel the
 * Run then, so it stops at its next step and another worker goes on.
 */
function follow(run: Run<unknown>, { cancellationSignal: signal }: Context): Promise<RunResult<unknown>> {
  const stop = (): unknown => run.send({ type: signal.reason.message === 'CANCELLED' ? 'cancel' : 'suspend' });
  signal.addEventListener('abort', stop);
  return run.result.finally(() => signal.removeEventListener('abort', stop));
}

interface Attempt {
  readonly ending: Ending;
  readonly runId: string | undefined;
  readonly revision?: number;
  /** The Run's last state, if that holds results which the store lacks. */
  readonly unsaved?: ThreadState | undefined;
}

async function runOnce(segment: Segment, thread: NotedThread, state?: ThreadState): Promise<Attempt> {
  const { threadId, owner, metadata } = thread;
  const { activity } = segment;
  let runId: string | undefined;
  try {
    const binding = callHost("The worker's bindings", () => segment.bindings?.({ threadId, owner, metadata }));
    const given = await Promise.race([binding, activity.cancelled]);
    activity.cancellationSignal.throwIfAborted();
    // Not a spread, which would lose a policy that is a method of the host's own class.
    const bindings = Object.create(given ?? {}, { metadata: { value: given?.metadata ?? metadata, enumerable: true } });
    const blueprint = blueprintFor(segment.agent);
    const options = { threadId, owner, bindings };
    // A cancel may come at any moment until the Run has the Thread, which is then no longer due.
    const { handle: run } = (
      state
        ? startRun(blueprint, REAL_WORLD, 'run', { answers: [] }, { ...options, state })
        : startIfDue(blueprint, REAL_WORLD, options)
    ).tally;
    runId = run.runId;
    const { status, output, error, state: last } = await follow(run, activity);
    const json = status === 'completed' ? JSON.parse(toJsonText(output)) : undefined;
    return {
      runId,
      revision: last.revision,
      ending: { status, output: json, error },
      unsaved: last.unsaved ? last : undefined,
    };
  } catch (thrown) {
    activity.cancellationSignal.throwIfAborted();
    const error = asError(thrown, 'callback_failed', "The worker could not use the Run's bindings or output");
    return { runId, ending: { status: 'failed', error } };
  }
}

/** A Run that the store has failed may hold a tool's result, which a retry of the activity would find unknown. */
async function runUntilSaved(segment: Segment, thread: NotedThread): Promise<Attempt> {
  let attempt = await runOnce(segment, thread);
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
    do await activity.sleep(LOOK_MS);
    while ((await readRow(store, threadId))?.status === 'running');
  }
}

const ENDED: SegmentResult = { ended: true };
const GO_ON: SegmentResult = { ended: false, dueInMs: LOOK_MS };

function resultOf({ status, dueAt }: NotedThread): SegmentResult {
  const dueInMs = dueAt - Date.now();
  if (dueInMs <= 0 || status === 'running') return GO_ON;
  return status === 'suspended' ? { ended: false, dueInMs: dueAt === Infinity ? undefined : dueInMs } : ENDED;
}

/** Runs a due Thread, and notes the output or the error for the clients. */
async function work(segment: Segment, before: NotedThread): Promise<SegmentResult> {
  const { store, threadId } = segment;
  const { ending, runId, revision } = await runUntilSaved(segment, before);
  if (ending.error && NOT_AN_ENDING.includes(ending.error.code)) throw ending.error;
  const isNoted = ending.status === 'completed' || (ending.status === 'failed' && ending.error?.code !== 'conflict');
  for (;;) {
    const after = await readNoted(store, threadId);
    if (after === undefined) return ENDED;
    // A signal may have been written since the Run ended.
    const hasItsEnding = after.status === ending.status && after.thread.revision === revision;
    if (!isNoted || !(hasItsEnding || isStillAt(after, before.version) || wasWrittenBy(after, runId)))
      return resultOf(after);
    // If it has failed and is still due, a sweep wakes it again after a while.
    if (await noteEnding(store, after, ending)) return ENDED;
  }
}

export async function runSegment(segment: Segment): Promise<SegmentResult> {
  const { agent, store, threadId, activity } = segment;
  const blueprint = blueprintFor(agent);
  if (segment.cancel && (await readRow(store, threadId))) await closeStored(blueprint, REAL_WORLD, threadId);
  const thread = await readFreeThread(segment);
  if (thread === undefined) return ENDED;
  if (isHopeless(thread)) {
    if (await giveUpOn(blueprint, REAL_WORLD, threadId)) activity.log.error(keepsCrashing(threadId).message);
    return GO_ON;
  }
  const dueInMs = leftAloneUntil(thread, store.leaseMs) - Date.now();
  if (dueInMs > 0) return { ended: false, dueInMs };
  if (thread.dueAt <= Date.now()) return work(segment, thread);
  // On a retry, it is this segment's own Run that has ended: the store failed it, or it died before its note.
  if (thread.ending || !hasEnded(thread.status) || activity.info.attempt === 1) return resultOf(thread);
  await reopen(store, thread);
  return GO_ON;
}
