// What a body has asked for and not yet been given, and how those steps stand.
import { type EndedCall, signalOf } from '../../thread/format.ts';
import { outputText } from '../../thread/results.ts';
import { type CallRef, isUnknown, ownWaitOf, recordAt } from '../../thread/thread.ts';
import { labelOf } from '../../thread/view.ts';
import { deadlineOf } from '../call/approval.ts';
import type { LiveCall, LiveRun, Trouble } from '../live/live.ts';
import type { Operation } from './operations.ts';

export interface Asked {
  readonly operation: Operation;
  /** Left out until it has begun. */
  ref: CallRef | undefined;
  /** Set once this run of the body has given it an actor. */
  live: LiveCall | undefined;
  settle(result: Promise<unknown>): void;
}

/** The steps that have something to give the body, the last to end first. */
export function endedAmong(all: Iterable<Asked>): [Asked, EndedCall][] {
  const ended: [Asked, EndedCall][] = [];
  for (const asked of all) {
    const record = asked.ref && recordAt(asked.ref);
    if (record?.phase === 'ended' && record.outcome !== 'unknown' && record.outcome !== 'cancelled')
      ended.push([asked, record]);
  }
  return ended.sort(([, a], [, b]) => (b.order ?? 0) - (a.order ?? 0));
}

/** When a wait was answered or ran out, or `Infinity` if that is still to come. */
export function overAt({ operation: { step }, ref }: Asked, { workspace, setup }: LiveRun): number {
  const wait = ref && ownWaitOf(recordAt(ref));
  const kept = step.kind === 'event' ? workspace.thread.signals.find(({ name }) => name === signalOf(step)) : undefined;
  const deadline = wait ? deadlineOf(wait, setup.limits) : Infinity;
  return Math.min((wait?.answer ?? kept)?.at ?? Infinity, deadline <= setup.world.clock.now() ? deadline : Infinity);
}

export function isAnyWorking(all: Iterable<Asked>): boolean {
  return [...all].some(({ live }) => {
    const snapshot = live?.link.actor?.getSnapshot();
    return (
      snapshot?.status === 'active' && !(recordAt(live as LiveCall).phase === 'waiting' && snapshot.hasTag('rests'))
    );
  });
}

export function troubleOfUnknown(all: Iterable<Asked>): Trouble {
  const { ref, live, operation } = [...all].find((each) => each.ref && isUnknown(recordAt(each.ref))) as Asked;
  const { code = 'interrupted', thrown } = live?.trouble ?? {};
  const why =
    code === 'result_too_large' && ref
      ? ` ${outputText((recordAt(ref) as EndedCall).result?.output ?? { type: 'text', value: '' })}`
      : '';
  return {
    code,
    text: `Its step '${labelOf(operation.step)}' gave no usable answer, and the call goes on when that is settled.${why}`,
    thrown,
  };
}
