import {
  ActivityCancellationType,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { type Activities, CANCEL, type SegmentResult, WAKE } from './protocol.ts';

const { runSegment } = proxyActivities<Activities>({
  // Temporal demands a limit. A segment that reaches it stops at its next step, and the retry goes on from there.
  startToCloseTimeout: '7 days',
  heartbeatTimeout: '4s',
  retry: { initialInterval: '100ms', maximumInterval: '3s' },
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
});

/** A paused Thread is looked at now and then, for an answer that came without a signal, or a deletion. */
const FIRST_LOOK_MS = 60_000;
const LONGEST_LOOK_MS = 3_600_000;

/** Sees to it that a worker has the Thread whenever there is work in it. It decides nothing about the Run itself. */
export async function runchartThread(threadId: string): Promise<void> {
  const whole = CancellationScope.current();
  let wanted: typeof WAKE | typeof CANCEL | undefined;
  let scope: CancellationScope | undefined;
  setHandler(defineSignal(WAKE), () => {
    wanted = WAKE;
  });
  setHandler(defineSignal(CANCEL), () => {
    wanted = CANCEL;
    scope?.cancel();
  });

  async function segment(): Promise<SegmentResult> {
    const cancel = wanted === CANCEL;
    wanted = undefined;
    scope = new CancellationScope();
    try {
      return await scope.run(() => runSegment({ threadId, cancel }));
    } catch (error) {
      if (whole.consideredCancelled || !scope.consideredCancelled) throw error;
      return { ended: false };
    }
  }

  try {
    for (let lookMs = FIRST_LOOK_MS; ; lookMs = Math.min(lookMs * 2, LONGEST_LOOK_MS)) {
      const { ended, dueInMs = lookMs } = await segment();
      if (ended && wanted !== WAKE) return;
      await condition(() => wanted !== undefined, Math.max(1, Math.min(dueInMs, lookMs)));
      if (wanted !== CANCEL && workflowInfo().continueAsNewSuggested) await continueAsNew(threadId);
    }
  } catch (error) {
    // The workflow itself was cancelled, from Temporal's own tools. That must reach a paused Thread too.
    if (whole.consideredCancelled) await CancellationScope.nonCancellable(() => runSegment({ threadId, cancel: true }));
    throw error;
  }
}
