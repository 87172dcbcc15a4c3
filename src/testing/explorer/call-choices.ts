// What may happen to calls: their code goes on, they give a result, a timer fires, or someone answers them.
import type { Answer } from '../../../machines/domain.ts';
import { isForModel, RunchartError, ToolError } from '../../base/errors.ts';
import type { RunActor } from '../../define/run.ts';
import { deadlineOf } from '../../runtime/call/approval.ts';
import { entryIfAny } from '../../runtime/call/entry-for.ts';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import { timersOf } from '../../runtime/xstate/timers.ts';
import type { OwnWait } from '../../thread/format.ts';
import { type CallRef, callAt, ownWaitOf, recordAt } from '../../thread/thread.ts';
import type { Pending } from '../../thread/view.ts';
import type { Choice } from './choice.ts';
import type { Lane } from './lane.ts';
import { modelName } from './model-choices.ts';
import { brief, callName, whole } from './names.ts';
import type { Replay } from './replay.ts';
import type { Fault } from './scenario.ts';
import { LOST } from './script.ts';
import type { Given, Held, Task } from './task.ts';

const REFUSAL = new ToolError('The service refused the request.');

const describe = (given: Given): string =>
  'value' in given ? `returns ${brief(given.value)}` : `throws ${brief(given.error)}`;

function heldChoices(replay: Replay, task: Task, held: Held): Choice[] {
  const { call, kind, scope } = task;
  const { what, state } = held;
  const who = `${kind === 'check' || kind === 'hook' ? `the ${kind} of ` : scope.isOver ? 'an earlier try of ' : ''}${callName(call)}`;
  const acting = (event: string, take: () => void) => (): void => {
    replay.act(task, event);
    take();
  };
  if (typeof state === 'string') {
    // It gets the same error as for a lost reply, since real code cannot tell the two apart either.
    const drop = acting(`${what} dropped`, () => held.reply({ error: LOST }));
    return [
      { label: `${who} calls ${what}`, take: acting(what, held.perform) },
      { label: `${who} does not get through to ${what}`, fault: 'tool-error', take: drop },
    ];
  }
  const heard = 'value' in state ? whole(state.value) : whole(state.error);
  return [
    {
      label: `${who} hears that ${what} ${describe(state)}`,
      take: acting(`${what} ${heard}`, () => held.reply(state)),
    },
    {
      label: `${who} loses the reply to ${what}`,
      fault: 'tool-error',
      take: acting(`${what} lost`, () => held.reply({ error: LOST })),
    },
  ];
}

/** The ways in which a try can end now. */
export function resultChoices({ script, witness }: Lane, task: Task): Choice[] {
  const { call, state, scope, kind } = task;
  if (kind !== 'try' || scope.isOver || state === 'waiting' || state === 'running') return [];
  const outcomes =
    state === 'stub'
      ? script.results(call).map((value): Given => (value instanceof Error ? { error: value } : { value }))
      : [state];
  // An error may leave a doubt, which the checks of other calls see, and a function may read the fakes.
  const commutes = !recordAt(call).step && outcomes.every((given) => 'value' in given) && !script.isComputed(call);
  const name = callName(call);
  const choice = (label: string, given: Given, fault?: Fault): Choice => ({
    label: `${name} ${label}`,
    fault,
    resultOf: commutes ? call.id : undefined,
    take() {
      if ('value' in given || isForModel(given.error)) witness.answered.add(call.id);
      task.deliver(given);
    },
  });
  return [
    ...outcomes.map((given) => choice(describe(given), given)),
    // A body that really ran cannot then say that it did nothing.
    ...(state === 'stub' ? [choice('refuses', { error: REFUSAL }, 'tool-error')] : []),
    choice('loses its connection', { error: LOST }, 'tool-error'),
  ];
}

export function taskChoices(replay: Replay, lane: Lane, task: Task): Choice[] {
  const start = (): void => {
    replay.act(task, `starts ${whole(task.call.args)}`);
    task.start();
  };
  if (task.state === 'waiting') return [{ label: `${callName(task.call)} starts`, take: start }];
  return [...[...task.held].flatMap((held) => heldChoices(replay, task, held)), ...resultChoices(lane, task)];
}

/** By the charts' names for them. Those with no label are the runtime's own housekeeping, and never fire in a search. */
const TIMERS: Record<string, { readonly label?: string; readonly fault?: Fault }> = {
  backoff: { label: 'is tried again' },
  timeout: { label: 'times out', fault: 'timeout' },
  expiry: { label: 'waits past its deadline', fault: 'timeout' },
  grace: { label: 'does not stop in time' },
  'body.overdue': { label: 'does not come to its saved steps' },
  reconcileLimit: { label: 'is not reconciled in time', fault: 'timeout' },
  silence: {},
  closeLimit: {},
  'lease.due': {},
};

/** The wait in or below a call whose deadline comes first. */
function firstToExpire(call: LiveCall): { ref: CallRef; wait: OwnWait; at: number } | undefined {
  const { thread } = call.run.workspace;
  const below = thread.below(call.id);
  const waits = [call, ...(below ? thread.openCalls(below) : [])].flatMap((ref) => {
    const wait = ownWaitOf(recordAt(ref));
    return wait ? { ref, wait, at: deadlineOf(wait, call.run.setup.limits) } : [];
  });
  return waits.sort((a, b) => a.at - b.at)[0];
}

export function timerChoices(replay: Replay, { stage }: Lane, run: LiveRun): Choice[] {
  const owners: (LiveCall | undefined)[] = [undefined, ...run.calls.values()];
  const timers = timersOf(run.link.actor as RunActor).map((timer) => {
    if (TIMERS[timer.name] === undefined)
      throw new RunchartError('internal', `The explorer does not know the timer '${timer.name}'.`);
    return { ...timer, at: owners.findIndex((call) => (call ?? run).link.actor === timer.actor) };
  });
  return timers
    .sort((a, b) => a.at - b.at)
    .flatMap(({ name, fire, at }): Choice[] => {
      const call = owners[at];
      const first = name === 'expiry' && call ? firstToExpire(call) : undefined;
      const { label, fault } =
        first?.wait.for === 'timer' ? { label: 'wakes', fault: undefined } : (TIMERS[name] ?? {});
      // A real try would have started at once, so it cannot time out before that.
      const hasNotStarted =
        name === 'timeout' && stage.liveTasks().some((task) => task.call === call && task.state === 'waiting');
      if (label === undefined || at < 0 || hasNotStarted) return [];
      const take = (): void => {
        // Time moves only for a deadline, so that paths which differ in nothing else lead to one state.
        if (first) replay.time = Math.max(replay.time, first.at);
        fire();
      };
      return [
        {
          label: `${call ? callName(first?.ref ?? call) : modelName(run)} ${label}`,
          fault,
          take,
        },
      ];
    });
}

function signalChoices({ scenario, reach }: Replay, lane: Lane, { name = '', reason }: Pending): Choice[] {
  if (reason) throw new RunchartError('invalid_input', `${reason}. List what it may bring in scenario.signals.`);
  reach?.signals.add(name);
  return (scenario.signals?.[name] ?? [null]).map((value) => ({
    label: `the signal ${name} brings ${brief(value)}`,
    take: () => lane.send({ type: 'signal', name, value }),
  }));
}

function clientChoices(lane: Lane, ref: CallRef, { id, args }: Pending): Choice[] {
  const name = callName(ref);
  const answerOf = (value: unknown): Answer =>
    value instanceof Error ? { type: 'reject', id, message: value.message } : { type: 'resolve', id, value };
  return [
    ...lane.script.clientResults(ref, entryIfAny(lane.run, ref)?.tool, args).map((value) => ({
      label: `the client answers ${name} with ${brief(value)}`,
      take: () => lane.answer(answerOf(value)),
    })),
    {
      label: `the client rejects ${name}`,
      fault: 'tool-error',
      take: () => lane.answer(answerOf(new Error('It failed.'))),
    },
  ];
}

/** The approval of the first person who may give one. */
export const approvalOf = (pending: Pending): Answer & { type: 'approve' } => approvalsOf(pending)[0] as never;

/** One for each person who may approve next. Of a recorded call, those are the people who did, while any is left. */
function approvalsOf({ id, needs, approvers, approvedBy = [] }: Pending, recorded: readonly string[] = []) {
  const isLeft = (name: string): boolean => !approvedBy.includes(name) && (approvers?.includes(name) ?? true);
  const named = recorded.some(isLeft) ? recorded.filter(isLeft).slice(0, 1) : approvers?.filter(isLeft);
  const names = named?.length ? named : [needs && `person ${approvedBy.length + 1}`];
  return names.map((by) => ({ type: 'approve', id, ...(by && { by }) }) as const);
}

/** Whether the scenario lets a person approve this wait as it is. */
export function mayApprove({ script }: Lane, ref: CallRef): boolean {
  const recorded = recordAt(ref).step ? undefined : script.scripted(ref)?.recorded;
  return recorded?.answer !== 'deny' && recorded?.edit === undefined;
}

export function answerChoices(replay: Replay, lane: Lane, pending: Pending): Choice[] {
  const { id, kind, tool, needs } = pending;
  const ref = lane.run.workspace.thread.find(id) as CallRef;
  if (kind === 'timer') return [];
  if (kind === 'event') return signalChoices(replay, lane, pending);
  if (kind === 'client') return clientChoices(lane, ref, pending);
  if (kind !== 'approval') throw new RunchartError('internal', `The explorer does not know the wait '${kind}'.`);
  const [name, isStep] = [callName(ref), callAt(ref) !== ref];
  const recorded = isStep ? undefined : lane.script.scripted(ref)?.recorded;
  const edits =
    isStep || recordAt(ref).edit
      ? []
      : [...(replay.scenario.edits?.[tool] ?? []), ...(recorded?.edit ? [recorded.edit] : [])];
  const approvals = approvalsOf(pending, recorded?.by);
  const choice = (answer: Answer, verb: string, more = ''): Choice => ({
    label: `${answer.by ?? 'a person'} ${verb} ${name}${more}`,
    take: () => lane.answer(answer, needs),
  });
  return [
    ...(mayApprove(lane, ref) || recordAt(ref).edit ? approvals : []).map((each) => choice(each, 'approves')),
    // Nothing in a Run is told who denied.
    ...(recorded?.answer === 'approve' ? [] : [choice({ ...approvalOf(pending), type: 'deny' }, 'denies')]),
    ...approvals.flatMap((each) => edits.map((args) => choice({ ...each, args }, 'approves', ` as ${brief(args)}`))),
  ];
}
