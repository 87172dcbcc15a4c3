import type { Command } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import type { RunEvent } from '../../define/events.ts';
import type { RunResult } from '../../define/result.ts';
import type { CallActor, Run, RunActor } from '../../define/run.ts';
import { apply } from '../../thread/apply.ts';
import type { ThreadState } from '../../thread/format.ts';
import { recordAt, Thread, waitOf } from '../../thread/thread.ts';
import { pendingIn } from '../../thread/view.ts';
import { runEnded } from '../live/commands.ts';
import { type LiveRun, liveCallIn, rootOf } from '../live/live.ts';
import { expose } from '../xstate/watch.ts';
import { sendCommand } from './send-command.ts';

const ANSWERS = ['approve', 'deny', 'resolve', 'reject', 'signal'];
const CONTROLS = ['cancel', 'cancelCall', 'suspend'];

function deliver(run: LiveRun, command: Command): Promise<void> {
  if (CONTROLS.includes(command?.type)) {
    sendCommand(run, command);
    return Promise.resolve();
  }
  if (command?.type !== 'steer' && !ANSWERS.includes(command?.type)) {
    const types = [...ANSWERS, ...CONTROLS, 'steer'].join(', ');
    return Promise.reject(new RunchartError('invalid_input', `send() takes a command whose type is one of: ${types}.`));
  }
  const taker = command.type === 'steer' ? run : rootOf(run);
  if (taker.tally.ending) return Promise.reject(runEnded());
  const receipt = taker.commands.receiptFor(command);
  sendCommand(taker, command);
  return receipt;
}

function exportLive(run: LiveRun): ThreadState {
  const { workspace, calls, tally } = rootOf(run);
  if (tally.result) return tally.result.state;
  if (!workspace.isOpen) {
    throw new RunchartError(
      'invalid_input',
      'The Run has not opened its Thread yet. Export it after its first request, or await its result.',
    );
  }
  const state = workspace.session.state();
  const isUnanswered = (wait: ReturnType<typeof waitOf>): boolean => wait !== undefined && !wait.answer;
  const allWait = [...calls.values()].every((call) => !call.link.actor || isUnanswered(waitOf(recordAt(call))));
  if (allWait && pendingIn(workspace.thread).length > 0) return state;
  // This Run goes on, so a Run that resumes the copy must not take these calls for ones that have never run.
  const copy = new Thread(state.threadId, state);
  for (const record of copy.openCalls().map(recordAt)) {
    const { id, started } = record;
    if (
      started ||
      record.step ||
      (record.phase === 'active' && record.problem) ||
      copy.subagent(id) ||
      isUnanswered(waitOf(record))
    )
      continue;
    apply(copy, { type: 'intent', id, intent: { tries: 1, idempotency: 'none' } });
  }
  return { ...state, ...copy.export() };
}

const exposed = <Actor extends RunActor | CallActor>(run: LiveRun, actor: Actor): Actor =>
  expose(
    actor,
    run.link.actor as RunActor,
    (message) => run.reporter.warn(message),
    () => sendCommand(run, { type: 'cancel' }),
  );

export class Handle<Output> implements Run<Output> {
  readonly runId: string;
  readonly threadId: string;
  readonly result: Promise<RunResult<Output>>;
  readonly #run: LiveRun;

  constructor(run: LiveRun, result: Promise<RunResult<Output>>) {
    this.#run = run;
    this.runId = run.setup.runId;
    this.threadId = run.setup.threadId;
    this.result = result;
  }

  get actor(): RunActor {
    return exposed(this.#run, this.#run.link.actor as RunActor);
  }

  callActor(id: string): CallActor | undefined {
    const call = liveCallIn(this.#run, id);
    return call?.link.actor && exposed(call.run, call.link.actor);
  }

  /** A getter, so that `const { send } = run` works. */
  get send(): (command: Command) => Promise<void> {
    return (command) => {
      const receipt = deliver(this.#run, command);
      receipt.catch(() => {});
      return receipt;
    };
  }

  exportState(): ThreadState {
    return exportLive(this.#run);
  }

  [Symbol.asyncIterator](): AsyncIterator<RunEvent<Output>> {
    const { queue } = this.#run.reporter;
    if (queue) return queue.open() as AsyncIterator<RunEvent<Output>>;
    throw new RunchartError(
      'invalid_input',
      "Only a Run from stream() or start() can be iterated. A plugin's events come to its onEvent.",
    );
  }
}
