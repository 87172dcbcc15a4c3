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
import { type Activities, HEARTBEAT_TIMEOUT_MS, WAKE } from './protocol.ts';

const { runSegment } = proxyActivities<Activities>({
  // Temporal demands a limit. A segment that reaches it stops at its next step, and the retry goes on from there.
  startToCloseTimeout: '7 days',
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
  retry: { initialInterval: '100ms', maximumInterval: '3s' },
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
});

/** A paused Thread is looked at now and then, in case it has been deleted, or has ended outside Temporal. */
const FIRST_LOOK_MS = 60_000;
const LONGEST_LOOK_MS = 3_600_000;

/** Sees to it that a worker has the Thread whenever there is work in it. It decides nothing about the Run itself. */
export async function runchartThread(threadId: string): Promise<void> {
  const whole = CancellationScope.current();
  let isWoken = false;
  setHandler(defineSignal(WAKE), () => {
    isWoken = true;
  });

  try {
    for (let lookMs = FIRST_LOOK_MS; ; lookMs = Math.min(lookMs * 2, LONGEST_LOOK_MS)) {
      isWoken = false;
      const { ended, dueInMs = lookMs } = await runSegment({ threadId, cancel: false });
      if (ended && !isWoken) return;
      await condition(() => isWoken, Math.max(1, Math.min(dueInMs, lookMs)));
      if (workflowInfo().continueAsNewSuggested) await continueAsNew(threadId);
    }
  } catch (error) {
    // The workflow itself was cancelled, from Temporal's own tools. That must reach a paused Thread too.
    if (whole.consideredCancelled) await CancellationScope.nonCancellable(() => runSegment({ threadId, cancel: true }));
    throw error;
  }
}
