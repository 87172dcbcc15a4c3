import { RunchartError } from '../../base/errors.ts';
import { NEW_TURN } from '../../thread/format.ts';
import type { UserPart } from '../../thread/messages.ts';
import { abandonCall } from '../../thread/step.ts';
import { type Place, recordAt, type Thread } from '../../thread/thread.ts';
import type { Accepted } from './answers.ts';

export const PROMPTED = 'the user sent a new message instead of answering';

/** The open calls that a new prompt closes: all but those that have an answer, or a sub-agent that has one. */
export function closedByPrompt(thread: Thread, accepted: readonly Accepted[]): Place[] {
  if (!thread.root.hasOpenStep) return [];
  const open = thread.openPlaces();
  const answered = [...open.filter((place) => recordAt(place).waiting?.answer), ...accepted.map(({ place }) => place)];
  const kept = new Set(answered.flatMap((place) => thread.pathTo(place)).map((place) => recordAt(place).id));
  return open.filter((place) => !kept.has(recordAt(place).id));
}

export const callsPending = (): RunchartError =>
  new RunchartError(
    'calls_pending',
    "Calls are waiting for answers, and `onPrompt` is 'refuse'. Answer them before you send a prompt.",
  );

/** Starts a new turn, whose limits count from nothing. */
export function takeTurn(thread: Thread, prompt: readonly UserPart[], closed: readonly Place[]): void {
  for (const place of closed) if (recordAt(place).outcome === undefined) abandonCall(thread, place, PROMPTED);
  thread.root.updateHead({ turn: NEW_TURN });
  thread.root.post(prompt);
}
