import type { Status } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import type { Fact } from '../thread/facts.ts';
import type { ThreadState } from '../thread/format.ts';
import type { Recorder } from '../thread/step.ts';
import type { CallRef } from '../thread/thread.ts';

/**
 * One writer's hold on one Thread: a Run's with all its sub-agents, or that of `agent.answer`. It records facts, and
 * sees to it that a pause is taken up only once. A store does that by a lease, and without one a claim does.
 */
export interface Session extends Recorder {
  /** Whether nobody else can have the Thread, so that a call may start. */
  readonly isHeld: boolean;
  /** False if it holds a pause from another process, which nothing stops that process or a third from resuming too. */
  readonly isGuarded: boolean;
  /** True if it has gone on from such a pause, so that other copies of the Thread may have other calls and keys. */
  readonly hasDiverged: boolean;
  /**
   * Takes the Thread up, with the facts that `change` records, for the sake of these waits. If that fails, `state`
   * goes on giving the Thread as it was found.
   */
  take(waits: readonly CallRef[], change: () => void): Awaitable<void>;
  /** Waits are about to be closed with no answer, so a state that was exported before must not answer them. */
  giveUp(waits: readonly CallRef[]): Awaitable<void>;
  /** Comes before each try of a step that acts. It throws unless nobody else can make that very try. */
  claimStep(step: CallRef): Awaitable<void>;
  /**
   * Makes what has been recorded safe, and resolves to whether it could. `suspended` gives the lease up; with no
   * status it stays as it is. It returns nothing if there is nothing to wait for.
   */
  save(status?: 'running' | 'suspended'): Promise<boolean> | undefined;
  /** The last save, which rejects if it fails. */
  end(status: Status | 'crashed' | 'stuck'): Awaitable<void>;
  state(): ThreadState;
  /** From now on `listener` is given each fact just before it is applied, whether or not a store will keep it. */
  witness(listener: (fact: Fact) => void): void;
  /** Whether `state` is the Thread as it was before a `take` that failed, and so no longer that of `thread`. */
  readonly isLost: boolean;
}

export const conflict = (threadId: string): RunchartError =>
  new RunchartError(
    'conflict',
    `Thread '${threadId}' has been resumed or changed by someone else, who may have run its calls. Nothing more was run here, and no answer given here was used. Read its latest state, and answer again only if the call still waits.`,
  );

export const busy = (threadId: string): RunchartError =>
  new RunchartError(
    'conflict',
    `Another Run holds Thread '${threadId}', so nothing was run and no answer was used. Answer it with agent.answer(), or try again when it has paused or ended, or its lease has run out.`,
  );

export const unguarded = (what: string, remedy: string): RunchartError =>
  new RunchartError(
    'store_required',
    `${what} This Thread paused in another process, and with no store nothing can tell whether it has been resumed already. Give the agent a \`store\` or a \`claim\`. ${remedy}`.trim(),
  );

export const notFound = (threadId: string): RunchartError =>
  new RunchartError(
    'not_found',
    `There is no Thread '${threadId}' to resume. Pass its \`state\`, or use the store that has it.`,
  );
