import { isForModel, RunchartError, ToolError } from '../../base/errors.ts';
import type { RunActor } from '../../define/run.ts';
import { type LiveCall, type LiveRun, liveCallIn, treeOf } from '../../runtime/live/live.ts';
import { timersOf } from '../../runtime/xstate/timers.ts';
import { type CallRef, recordAt, waitOf } from '../../thread/thread.ts';
import { pendingIn } from '../../thread/view.ts';
import { brief, callName, describeReply, describeWrite } from './names.ts';
import type { Replay } from './replay.ts';
import type { Fault } from './scenario.ts';
import type { CallGate } from './stage.ts';

/** Something that may happen next. */
export interface Choice {
  readonly label: string;
  readonly fault?: Fault | undefined;
  take(): unknown;
}

/** The one choice that paths leave out, since it happens whenever nothing else does. */
export const COMMIT = 'the store saves';

/** A cancel ends the path, so it does not count against `maxFaults`. */
export const costOf = ({ fault }: { readonly fault?: Fault | undefined }): number =>
  fault && fault !== 'cancel' ? 1 : 0;

const CRASH = 'the process crashes';
const CANCEL = 'the host cancels';

/** While a write is on its way, it is the only thing that can finish; what else can happen is a crash or a cancel. */
function writeChoices(replay: Replay): Choice[] {
  const { run, stage } = replay;
  const { change } = stage.writes[0] as (typeof stage.writes)[number];
  const choices: Choice[] = [{ label: COMMIT, take: () => replay.commit() }];
  // A crash that loses a cancel leaves what a crash before the cancel leaves.
  if (run.tally.ending?.status === 'cancelled') return choices;
  const what = describeWrite(run.workspace.thread, change);
  choices.push({ label: `${CRASH} before saving ${what}`, fault: 'crash', take: () => replay.crash() });
  if (change.status !== 'failed') {
    const take = (): void => {
      replay.commit();
      replay.stage.writes.length = 0;
      replay.crash();
    };
    choices.push({ label: `${CRASH} just after saving ${what}`, fault: 'crash', take });
  }
  if (!run.tally.ending)
    choices.push({
      label: `${CANCEL} while saving ${what}`,
      fault: 'cancel',
      take: () => run.tally.handle.send({ type: 'cancel' }),
    });
  return choices;
}

const modelName = (run: LiveRun): string => (run.parent ? `the model of ${callName(run.parent)}` : 'the model');

function requestChoices({ stage, script }: Replay): Choice[] {
  return stage.liveRequests().flatMap((gate) => {
    const who = modelName(gate.run);
    const pass = (settle: () => void) => () => stage.requests.delete(gate) && settle();
    const fail = (statusCode: number) =>
      pass(() => gate.reject(Object.assign(new Error(`HTTP ${statusCode}`), { statusCode })));
    return [
      ...script
        .replies(gate.run, gate.settings)
        .map((reply) => ({ label: `${who} ${describeReply(reply)}`, take: pass(() => gate.resolve(reply)) })),
      { label: `${who} is overloaded`, fault: 'model-error', take: fail(529) },
      { label: `${who} fails for good`, fault: 'model-error', take: fail(401) },
    ];
  });
}

function executionChoices({ stage, script, witness }: Replay, gate: CallGate): Choice[] {
  const { call, real } = gate;
  const name = callName(call);
  const choice = (label: string, outcome: { value: unknown } | { error: unknown }, fault?: Fault): Choice => ({
    label: `${name} ${label}`,
    fault,
    take() {
      stage.executions.delete(gate);
      if ('value' in outcome || isForModel(outcome.error)) witness.answered.add(call.id);
      if ('value' in outcome) gate.resolve(outcome.value);
      else gate.reject(outcome.error);
    },
  });
  const outcomes =
    typeof real === 'object'
      ? [real]
      : script.results(recordAt(call).tool).map((value) => (value instanceof Error ? { error: value } : { value }));
  return [
    ...outcomes.map((outcome) =>
      choice('value' in outcome ? `returns ${brief(outcome.value)}` : `throws ${brief(outcome.error)}`, outcome),
    ),
    // A body that really ran cannot then say that it did nothing.
    ...(real ? [] : [choice('refuses', { error: REFUSAL }, 'tool-error')]),
    choice('loses its connection', { error: LOST }, 'tool-error'),
  ];
}

const REFUSAL = new ToolError('The service refused the request.');
const LOST = new Error('The connection was lost.');

/** By the charts' names for them. Those with no label are the runtime's own housekeeping, and never fire in a search. */
const TIMERS: Record<string, { readonly label?: string; readonly fault?: Fault }> = {
  backoff: { label: 'is tried again' },
  timeout: { label: 'times out', fault: 'timeout' },
  expiry: { label: 'waits past its deadline', fault: 'timeout' },
  silence: {},
  closeLimit: {},
  'lease.due': {},
};

function timerChoices(replay: Replay, run: LiveRun): Choice[] {
  const timers = timersOf(run.link.actor as RunActor);
  const owners: (LiveCall | undefined)[] = [undefined, ...run.calls.values()];
  return owners.flatMap((call) =>
    timers.flatMap(({ actor, name, fire }) => {
      const timer = TIMERS[name];
      if (timer === undefined) throw new RunchartError('internal', `The explorer does not know the timer '${name}'.`);
      if (timer.label === undefined || actor !== (call ?? run).link.actor) return [];
      const take = (): void => {
        // Time moves only for a deadline, so that paths which differ in nothing else lead to one state.
        if (name === 'expiry' && call) replay.outside.now = firstDeadline(call);
        fire();
      };
      return { label: `${call ? callName(call) : modelName(run)} ${timer.label}`, fault: timer.fault, take };
    }),
  );
}

function firstDeadline(call: LiveCall): number {
  const { thread } = call.run.workspace;
  const below = thread.subagent(call.id);
  const waits = (below ? thread.openCalls(below) : [call]).map((ref) => waitOf(recordAt(ref)));
  const deadlines = waits.map((wait) => (wait?.for === 'approval' && wait.expiresAt) || Infinity);
  return Math.max(call.run.setup.world.clock.now(), Math.min(...deadlines));
}

function answerChoices(replay: Replay): Choice[] {
  const { run, script, scenario, witness } = replay;
  const isPaused = replay.snapshot.matches({ dispatching: 'paused' });
  return pendingIn(run.workspace.thread).flatMap(({ id, callId = id, kind, tool, args }): Choice[] => {
    const name = callName(run.workspace.thread.find(id) as CallRef);
    if (kind === 'client') {
      const entry = liveCallIn(run, id)?.entry;
      return [
        ...script.clientResults(tool, entry?.tool, args).map((value) => ({
          label: `the client answers ${name} with ${brief(value)}`,
          take: () =>
            replay.answer(
              value instanceof Error ? { type: 'reject', id, message: value.message } : { type: 'resolve', id, value },
            ),
        })),
        {
          label: `the client rejects ${name}`,
          fault: 'tool-error',
          take: () => replay.answer({ type: 'reject', id, message: 'It failed.' }),
        },
      ];
    }
    witness.asked.set(callId, 'waiting');
    return [
      { label: `a person approves ${name}`, take: () => replay.answer({ type: 'approve', id }) },
      { label: `a person denies ${name}`, take: () => replay.answer({ type: 'deny', id }) },
      ...(scenario.edits?.[tool] ?? []).map((edit) => ({
        label: `a person approves ${name} as ${brief(edit)}`,
        take: () => replay.answer({ type: 'approve', id, args: edit }),
      })),
      ...(isPaused
        ? [
            {
              label: `${name} is approved twice at once`,
              fault: 'double-resume' as const,
              take: () => replay.resumeTwice(id),
            },
          ]
        : []),
    ];
  });
}

function allChoices(replay: Replay): Choice[] {
  const { run, stage } = replay;
  if (stage.writes.length > 0) return writeChoices(replay);
  const gates = stage.liveExecutions().sort((a, b) => a.call.id.localeCompare(b.call.id));
  return [
    ...requestChoices(replay),
    ...gates.flatMap((gate) => executionChoices(replay, gate)),
    ...answerChoices(replay),
    ...[...treeOf(run)].flatMap((each) => timerChoices(replay, each)),
    { label: CRASH, fault: 'crash', take: () => replay.crash() },
    { label: CANCEL, fault: 'cancel', take: () => run.tally.handle.send({ type: 'cancel' }) },
  ];
}

/** Everything that the scenario allows to happen next, each under a label of its own. Nothing, once a path is over. */
export function choicesOf(replay: Replay): Choice[] {
  if (replay.hasEnded || replay.witness.violations.length > 0) return [];
  const counts = new Map<string, number>();
  return allChoices(replay)
    .filter(({ fault }) => fault === undefined || replay.faults.has(fault))
    .map((choice) => {
      const count = (counts.get(choice.label) ?? 0) + 1;
      counts.set(choice.label, count);
      return count === 1 ? choice : { ...choice, label: `${choice.label} (${count})` };
    });
}

/** Makes a choice and waits for all that follows from it. */
export async function step(replay: Replay, choice: Choice): Promise<void> {
  await choice.take();
  await replay.rest();
}
