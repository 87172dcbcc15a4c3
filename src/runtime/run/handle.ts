import type { Command } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import type { RunEvent } from '../../define/events.ts';
import type { ThreadState } from '../../thread/format.ts';
import { recordAt, Thread } from '../../thread/thread.ts';
import type { CallActor } from '../call/live-call.ts';
import { expose } from '../xstate/watch.ts';
import { runEnded } from './commands.ts';
import type { LiveRun, RunActor } from './live-run.ts';
import type { RunResult } from './result.ts';

/** One execution on a Thread. Iterate it for its events; the Run goes on whether or not anyone reads them. */
export interface Run<Output = string> extends AsyncIterable<RunEvent<Output>> {
  readonly runId: string;
  readonly threadId: string;
  readonly result: Promise<RunResult<Output>>;
  /** The real XState actor. */
  readonly actor: RunActor;
  /** The child actor of a call, a sub-agent's included, from when it gets a slot until it ends. */
  callActor(id: string): CallActor | undefined;
  /**
   * For an answer or a prompt, the promise resolves once it has been accepted and rejects if it is refused, which a
   * `refused` event also tells. It is safe to ignore.
   */
  send(command: Command): Promise<void>;
  /** The Thread as it is now. Calls that this Run may yet start count as having started. */
  exportState(): ThreadState;
}

const ANSWERS = ['approve', 'deny', 'resolve', 'reject'];
const CONTROLS = ['cancel', 'cancelCall', 'suspend'];

function deliver(run: LiveRun, command: Command): Promise<void> {
  if (CONTROLS.includes(command?.type)) {
    run.report(command);
    return Promise.resolve();
  }
  if (command?.type !== 'steer' && !ANSWERS.includes(command?.type)) {
    const types = [...ANSWERS, ...CONTROLS, 'steer'].join(', ');
    return Promise.reject(new RunchartError('invalid_input', `send() takes a command whose type is one of: ${types}.`));
  }
  const target = command.type === 'steer' ? run : run.root;
  if (target.ending) return Promise.reject(runEnded());
  return new Promise((resolve, reject) => {
    const key = command.type === 'steer' ? command.prompt : command;
    target.receipts ??= new Map();
    target.receipts.set(key, [...(target.receipts.get(key) ?? []), { resolve, reject }]);
    target.actor.send(command);
  });
}

function exportLive(run: LiveRun): ThreadState {
  if (run.result && !run.parent) return run.result.state;
  if (run.thread === undefined) {
    throw new RunchartError(
      'invalid_input',
      'The Run has not opened its Thread yet. Export it after its first request, or await its result.',
    );
  }
  const state = run.thread.export();
  const allWait = [...run.root.calls.values()].every(
    ({ actor, record: { waiting } }) => !actor || (waiting && !waiting.answer),
  );
  if (!run.admitted || (allWait && run.thread.pending().length > 0)) return state;
  // This Run goes on, so a Run that resumes the copy must not take these calls for ones that have never run.
  const copy = new Thread(run.threadId, state.stored === true, state);
  for (const place of copy.openPlaces()) {
    const { waiting, started, problem, id } = recordAt(place);
    if (started || problem || copy.subagent(id) || (waiting && !waiting.answer)) continue;
    place.transcript.updateCall(place.index, { waiting: undefined, started: { tries: 1, idempotency: 'none' } });
  }
  return copy.export();
}

export class Handle<Output> implements Run<Output> {
  readonly runId: string;
  readonly threadId: string;
  readonly result: Promise<RunResult<Output>>;
  readonly #run: LiveRun;

  constructor(run: LiveRun, result: Promise<RunResult<Output>>) {
    this.#run = run;
    this.runId = run.runId;
    this.threadId = run.threadId;
    this.result = result;
  }

  get actor(): RunActor {
    return expose(this.#run, this.#run.actor);
  }

  callActor(id: string): CallActor | undefined {
    const run = this.#run.withCall(id);
    const actor = run?.calls.get(id)?.actor;
    return run && actor && expose(run, actor);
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
    const { queue } = this.#run;
    if (queue) return queue as AsyncIterator<RunEvent<Output>>;
    throw new RunchartError(
      'invalid_input',
      "Only a Run from stream() or start() can be iterated. A plugin's events come to its onEvent.",
    );
  }
}
