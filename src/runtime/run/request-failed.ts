// What kind of failure a try of a request has met, and what the next try will leave out because of it.
import { asError, RunchartError } from '../../base/errors.ts';
import { kindOf, retryAfterMs, statusOf } from '../../model/failure.ts';
import { type Mend, mendFor } from '../../model/mend.ts';
import { type Overflow, overflowIn, ranOutOfWindow } from '../../model/overflow.ts';
import { unansweredApprovalsIn } from '../../model/withheld.ts';
import type { LiveRun } from '../live/live.ts';
import { modelOf } from './load.ts';
import type { Reply } from './reply.ts';
import { closeExchanges } from './send.ts';

const WINDOW_FULL = new Error('The reply ended because the context window was full.');

/** Once for each request, so that it never loops. */
const mayCompact = ({ setup, requests }: LiveRun): boolean =>
  setup.blueprint.config.context !== false && requests.overflow === undefined;

const hasReplies = ({ workspace }: LiveRun): boolean =>
  workspace.transcript.messages.some(({ role }) => role === 'assistant');

/** Has the next try compacted, or sent without what was refused, if either may help. */
function remedy(run: LiveRun, thrown: unknown, overflow: Overflow | undefined): Mend | 'compaction' | undefined {
  const { requests, workspace, reporter } = run;
  // A body of too many bytes may be due to old history, or to the newest files.
  const isOfBytes = statusOf(thrown) === 413;
  if (overflow && mayCompact(run) && (!isOfBytes || hasReplies(run))) {
    requests.overflow = { ...overflow, isNew: true };
    return 'compaction';
  }
  const mend = overflow && !isOfBytes ? undefined : mendFor(thrown, workspace.transcript, modelOf(run));
  for (const withheld of mend?.withheld ?? []) workspace.record({ type: 'withheld', withheld });
  if (mend?.goesOn) reporter.warn(mend.message);
  return mend;
}

function errorOf({ requests }: LiveRun, thrown: unknown, isOverflow: boolean, isHeldBack: boolean): RunchartError {
  const { modelId, attempt } = requests;
  if (isOverflow) {
    const what = `The request is too long for the model '${modelId}'. Send a shorter prompt, or use a larger model`;
    return asError(thrown, 'context_overflow', `${what}. The provider said`);
  }
  const times = attempt > 1 ? ` ${attempt} times` : '';
  const caution = isHeldBack ? ', and is not sent again because the provider may have run a tool' : '';
  return asError(thrown, 'provider_error', `The request to model '${modelId}' failed${times}${caution}`);
}

export function failed(run: LiveRun, thrown: unknown): void {
  const { workspace, setup, requests, link } = run;
  closeExchanges(run);
  const overflow = thrown === WINDOW_FULL ? { window: undefined } : overflowIn(thrown);
  const kind = overflow ? 'permanent' : kindOf(thrown);
  const found = kind === 'permanent' ? remedy(run, thrown, overflow) : undefined;
  const isMended = found === 'compaction' || found?.goesOn === true;
  const isTurnedAway = statusOf(thrown) === 429 || (overflow !== undefined && thrown !== WINDOW_FULL);
  const mayHaveActed =
    !isTurnedAway && (requests.providerMayAct || unansweredApprovalsIn(workspace.transcript) !== undefined);
  const error =
    found && !isMended
      ? new RunchartError('unsupported_input', (found as Mend).message, { cause: thrown })
      : errorOf(run, thrown, overflow !== undefined, mayHaveActed && kind !== 'permanent');
  run.tally.lastFailure = error;
  link.scope.report({
    type: 'request.failed',
    error,
    kind: isMended ? 'mended' : kind,
    mayHaveActed,
    retryAfterMs: retryAfterMs(thrown, setup.world.clock.now()),
    jitter: setup.world.random(),
  });
}

/** Reports a reply that the window cut off as a failure, if compaction may make room for the rest of it. */
export function failsForItsWindow(run: LiveRun, { finish, generation }: Reply): boolean {
  const fails = finish === 'cutOff' && ranOutOfWindow(generation) && mayCompact(run) && hasReplies(run);
  if (fails) failed(run, WINDOW_FULL);
  return fails;
}
