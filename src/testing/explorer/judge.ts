import { messageOf } from '../../base/errors.ts';
import type { RunResult } from '../../define/result.ts';
import { hasOpenStep } from '../../thread/thread.ts';
import { type Lane, refusalOf } from './lane.ts';
import type { Observed, Replay } from './replay.ts';
import type { Execution, Invariant } from './scenario.ts';
import { CAN_END, NOTHING_LEFT } from './witness.ts';

/** The parts of a result that follow from a state's key even when that leaves history out. */
const KEYED: readonly (string | symbol)[] = ['status', 'pending', 'unknown', 'threadId'];

const watched = (result: RunResult<unknown>, observed: Observed): RunResult<unknown> =>
  new Proxy(result, {
    get(target, key) {
      observed.history ||= !KEYED.includes(key);
      return Reflect.get(target, key);
    },
  });

/** What is wrong, or `undefined` if the invariant holds. It is `early` if it needs a result that the path has yet to have. */
export async function breachOf(
  replay: Replay,
  holds: Invariant<never>,
  log: readonly Execution[] = replay.log,
): Promise<string | 'early' | undefined> {
  const { observed, lanes, hasEnded } = replay;
  let readsResult = false;
  const results = (): RunResult<never>[] => {
    readsResult = observed.result = true;
    return lanes.map(({ run }) => watched(run.tally.result ?? ({} as never), observed) as RunResult<never>);
  };
  const logged = (isStep: boolean) => {
    observed.executions = true;
    return log.filter(({ step }) => (step !== undefined) === isStep);
  };
  let breach: string | undefined;
  try {
    const verdict: unknown = await holds({
      get executions() {
        return logged(false);
      },
      get steps() {
        if (replay.reach) replay.reach.readsSteps = true;
        return logged(true);
      },
      get result() {
        return results()[0] as RunResult<never>;
      },
      get results() {
        return results();
      },
    });
    // An invariant that is made of assertions returns nothing.
    if (Array.isArray(verdict)) throw new TypeError('An invariant must return true or false, and not a list.');
    if (!verdict && verdict !== undefined)
      breach = `It does not hold when the Run ends ${lanes.map(({ run }) => run.tally.result?.status).join(' and the next ')}.`;
  } catch (error) {
    breach = `It threw: ${messageOf(error)}`;
  }
  return readsResult && !hasEnded ? 'early' : breach;
}

function judgeLane(lane: Lane): boolean {
  const { run, stage, witness } = lane;
  const { result } = run.tally;
  const fatal = refusalOf(run) ?? (result?.error?.code === 'internal' ? result.error : undefined);
  if (!result || fatal) {
    witness.violate(CAN_END, `The Run broke off: ${messageOf(fatal ?? lane.snapshot.error)}`);
    return false;
  }
  // A Thread whose step is still open is not sent anywhere until that has closed.
  if (!hasOpenStep(result.state)) lane.checkHistory(result.state.messages);
  const left = {
    timers: stage.timers.size,
    calls: stage.liveTasks().filter(({ scope }) => !scope.isOver).length,
    requests: stage.liveRequests().length,
    credentials: stage.heldCredentials,
  };
  for (const [what, count] of Object.entries(left))
    if (count > 0) witness.violate(NOTHING_LEFT, `The Run ended and left ${count} ${what}.`);
  return true;
}

/** Checks a path that has ended, or the scenario's own invariants alone on one that has been stopped short. */
export async function judge(replay: Replay): Promise<void> {
  if (replay.hasEnded && !replay.lanes.map(judgeLane).every(Boolean)) return;
  // A search that keeps the log out of its states judges each ending afterwards, once for each log.
  if (replay.observed.executions && !replay.observed.order) return;
  for (const [name, holds] of Object.entries(replay.scenario.invariants ?? {})) {
    const breach = await breachOf(replay, holds);
    if (breach === undefined || breach === 'early') continue;
    replay.violate(
      name,
      replay.hasEnded || breach.startsWith('It threw') ? breach : 'It breaks with the last step of this path.',
    );
  }
}
