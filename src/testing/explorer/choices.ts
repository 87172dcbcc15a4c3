import { type LiveRun, treeOf } from '../../runtime/live/live.ts';
import { type CallRef, recordAt } from '../../thread/thread.ts';
import { type Pending, pendingIn } from '../../thread/view.ts';
import { answerChoices, approvalOf, mayApprove, resultChoices, taskChoices, timerChoices } from './call-choices.ts';
import { type Choice, COMMIT } from './choice.ts';
import type { Lane } from './lane.ts';
import { modelChoices } from './model-choices.ts';
import { callName, describeWrite } from './names.ts';
import type { Replay } from './replay.ts';
import type { HeldWrite } from './stage.ts';
import { cancelKey, crashKey } from './state-key.ts';
import type { Task } from './task.ts';

const CRASH = 'the process crashes';
const STEER = 'Change of plan.';

/** What waits for an answer that is not already on its way. */
function pendingOf({ run, witness, isRunning }: Lane): Pending[] {
  const pending = isRunning && !run.tally.ending && run.workspace.isOpen ? pendingIn(run.workspace.thread) : [];
  for (const { id, kind } of pending) {
    if (kind === 'approval') witness.asked.set(recordAt(run.workspace.thread.find(id) as CallRef).id, 'waiting');
  }
  return pending;
}

/** Where each actor is, which is all that decides how it takes a cancel. */
const placesOf = (run: LiveRun): string[] =>
  [...treeOf(run)].flatMap((each) =>
    [each, ...each.calls.values()].map(
      (one) => `${'id' in one ? one.id : ''} ${JSON.stringify(one.link.actor?.getSnapshot().value)}`,
    ),
  );

function cancelChoice(replay: Replay, lane: Lane, label: string): Choice {
  const tries = (): string[] => placesOf(lane.run).map((place) => `${label} ${place}`);
  return {
    label,
    fault: 'cancel',
    tries,
    leadsTo: () => cancelKey(replay, lane),
    take() {
      lane.cancelled = lane.run;
      lane.send({ type: 'cancel' });
    },
  };
}

/**
 * While a write is on its way, it may be lost or fail, and the host may cancel. Results and answers may overtake it
 * too. That only makes them share a write, so each such pair is tried once.
 */
function writeChoices(replay: Replay, lane: Lane): Choice[] {
  const { run, stage } = lane;
  const { change } = stage.writes[0] as HeldWrite;
  const choices: Choice[] = [{ label: COMMIT, take: () => lane.commit() }];
  // A crash that loses a cancel leaves what a crash before the cancel leaves.
  if (run.tally.ending?.status === 'cancelled' && change.status !== 'running') return choices;
  // A path leaves the store's commits out, so it can tell writes in a row apart only by their names.
  const name = describeWrite(run.workspace.thread, change);
  const alike = lane.saved.filter((earlier) => describeWrite(run.workspace.thread, earlier) === name).length;
  const what = name + ' again'.repeat(alike);
  const crashAfter = (): void => {
    lane.commit();
    lane.crash();
  };
  choices.push({
    label: `${CRASH} before saving ${what}`,
    fault: 'crash',
    leadsTo: () => crashKey(replay, lane, false),
    take: () => lane.crash(),
  });
  if (change.status !== 'failed')
    choices.push({
      label: `${CRASH} just after saving ${what}`,
      fault: 'crash',
      leadsTo: () => crashKey(replay, lane, true),
      take: crashAfter,
    });
  if (run.tally.ending) return choices;
  choices.push({ label: `the store fails to save ${what}`, fault: 'write-error', take: () => lane.failWrite() });
  // A Run that is still opening its Thread puts a cancel off, and a second would change nothing.
  if (lane.cancelled === run) return choices;
  choices.push(cancelChoice(replay, lane, `the host cancels while saving ${what}`));
  const mayAnswer = lane.snapshot.context.commands === 0 && lane.snapshot.matches('dispatching');
  const overtaking = [
    ...stage.liveTasks().flatMap((task) => resultChoices(lane, task)),
    ...(mayAnswer ? pendingOf(lane) : []).flatMap((pending) => answerChoices(replay, lane, pending)),
  ];
  for (const { label, fault, take } of overtaking) {
    const overtakes = `${label} while the store saves ${what}`;
    if (!fault) choices.push({ label: overtakes, tries: () => [overtakes], take });
  }
  return choices;
}

/** What a live Run's host may do, and what another process may send it. Mail is tried once for each place that it can find. */
function commandChoices(replay: Replay, lane: Lane, pending: readonly Pending[]): Choice[] {
  const { run, snapshot, disk, stage } = lane;
  const { thread, transcript } = run.workspace;
  const choices = [cancelChoice(replay, lane, 'the host cancels')];
  const hasSteered = [...transcript.messages.map(({ content }) => content), transcript.inbox].some((parts) =>
    parts.some((part) => 'text' in part && part.text === STEER),
  );
  if (!hasSteered && run.setup.options.onPrompt !== 'refuse')
    choices.push({
      label: 'the user sends a new message',
      fault: 'steer',
      take: () => lane.send({ type: 'steer', prompt: STEER }),
    });
  for (const call of snapshot.matches('dispatching')
    ? [...treeOf(run)].flatMap(({ calls }) => [...calls.values()])
    : []) {
    const { id, step, early } = call;
    if (!step && !early && !recordAt(call).unwinding)
      choices.push({
        label: `the host cancels ${callName(call)}`,
        fault: 'cancel-call',
        take: () => lane.send({ type: 'cancelCall', id }),
      });
  }
  const elsewhere = (label: string) => ({ label, tries: () => placesOf(run).map((place) => `${label} ${place}`) });
  if (disk && stage.watchers.size > 0)
    choices.push({
      ...elsewhere('another process cancels'),
      fault: 'cancel',
      take: () => lane.post('cancel', { type: 'cancel' }),
    });
  for (const each of pending) {
    const ref = thread.find(each.id) as CallRef;
    if (each.kind !== 'approval' || !mayApprove(lane, ref)) continue;
    const [name, answer] = [callName(ref), approvalOf(each)];
    const post = (): void => {
      lane.witness.sawAnswer(recordAt(ref).id, answer, each.needs);
      lane.post(`answer-${each.id}-${each.approvedBy?.length}`, {
        type: 'answer',
        id: each.id,
        answer: { type: 'approve', by: answer.by, at: replay.time },
      });
    };
    if (disk && stage.watchers.size > 0) choices.push({ ...elsewhere(`another process approves ${name}`), take: post });
    if (snapshot.matches({ dispatching: 'paused' }))
      choices.push({
        label: `${name} is approved twice at once`,
        fault: 'double-resume',
        take: () => lane.resumeTwice(answer, each.needs),
      });
  }
  return choices;
}

function* laneChoices(replay: Replay, lane: Lane): Generator<Choice> {
  const { run, stage, isRunning } = lane;
  const pending = pendingOf(lane);
  // Two tries of one call may have choices with one label, which equal states must number alike.
  const rank = ({ call, trace }: Task): string => `${call.id} ${trace}`;
  const tasks = stage.liveTasks().sort((a, b) => (rank(a) < rank(b) ? -1 : Number(rank(a) > rank(b))));
  for (const request of stage.liveRequests()) yield* modelChoices(lane, request);
  for (const task of tasks) yield* taskChoices(replay, lane, task);
  for (const each of pending) yield* answerChoices(replay, lane, each);
  if (!isRunning) return;
  for (const each of treeOf(run)) yield* timerChoices(replay, lane, each);
  yield { label: CRASH, fault: 'crash', leadsTo: () => crashKey(replay, lane, false), take: () => lane.crash() };
  if (!run.tally.ending && run.workspace.bound) yield* commandChoices(replay, lane, pending);
}

export const writingLane = ({ lanes }: Replay): Lane | undefined => lanes.find(({ stage }) => stage.writes.length > 0);

/** They are made one by one, since a replay needs only the one that it follows. */
export function* eachChoice(replay: Replay): Generator<Choice> {
  if (replay.hasEnded || replay.violations.length > 0) return;
  const { lanes, faults } = replay;
  const writing = writingLane(replay);
  const counts = new Map<string, number>();
  for (const lane of writing ? [writing] : lanes) {
    for (const choice of writing ? writeChoices(replay, lane) : laneChoices(replay, lane)) {
      const { fault, tries } = choice;
      if (fault !== undefined && !faults.has(fault)) continue;
      const isNamed = lanes.length > 1 && choice.label !== COMMIT;
      const label = isNamed ? `Thread ${lane.index + 1}: ${choice.label}` : choice.label;
      const count = (counts.get(label) ?? 0) + 1;
      counts.set(label, count);
      const own = isNamed && tries ? { tries: () => tries().map((each) => `${lane.index} ${each}`) } : undefined;
      yield isNamed || count > 1 ? { ...choice, ...own, label: count === 1 ? label : `${label} (${count})` } : choice;
    }
  }
}

/** Everything that the scenario allows to happen next, each under a label of its own. Nothing, once a path is over. */
export const choicesOf = (replay: Replay): Choice[] => [...eachChoice(replay)];

/** Makes a choice and waits for all that follows from it. */
export async function step(
  replay: Replay,
  { label = COMMIT, take }: Pick<Choice, 'take'> & Partial<Choice>,
): Promise<void> {
  await take();
  if (label !== COMMIT) for (const { saved } of replay.lanes) saved.length = 0;
  await replay.settle();
}
