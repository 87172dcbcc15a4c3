import { randomUUID } from 'node:crypto';
import type { Answer } from '../../../machines/domain.ts';
import type { Agent } from '../../define/agent.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Run, RunInput, RunOptions } from '../../define/run.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { checkOwner } from '../../store/owner.ts';
import { readThread } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import { Thread } from '../../thread/thread.ts';
import { type Pending, viewOfCall } from '../../thread/view.ts';
import { unchangedSince } from '../revision.ts';
import type { UserMessage } from './body.ts';
import { claimCall, isUnsafeToRepeat } from './hand-over.ts';
import type { Caller, ChatOptions } from './options.ts';
import { promptIdOf, type Turn, turnsOf } from './turns.ts';

/** What all the requests of one handler share. */
export interface Endpoint {
  readonly agent: Agent<unknown>;
  readonly store: Store;
  readonly options: ChatOptions;
  /** The Runs of this process, by Thread. */
  readonly running: Map<string, Running>;
  /** Tells the host. It never throws. */
  report(error: unknown): void;
}

/** A Run that has been given its Thread. */
export interface Running {
  readonly run: Run<unknown>;
  /** The event that showed it. The rest are still to be read. */
  readonly first: RunEvent;
  /** Its browser has gone, and it has been asked to suspend. */
  abandoned: boolean;
}

export interface Stored {
  readonly status: ThreadStatus;
  readonly thread: Thread;
  readonly turns: readonly Turn[];
}

/** Whether a Run would get anywhere without a new answer. */
export function canGoOn({ status, thread }: Stored): boolean {
  if (status !== 'suspended') return status === 'crashed';
  const open = thread.openCalls().map((ref) => viewOfCall(ref));
  const hasExpired = (pending: Pending | undefined): boolean => (pending?.expiresAt ?? Infinity) <= Date.now();
  return open.length === 0 || open.some((call) => call.status !== 'waiting' || hasExpired(call.pending));
}

const WHILE_PREPARING: readonly RunEvent['type'][] = ['start', 'state', 'transition', 'warning'];

/** One request's access to one of its caller's chats. */
export class Chat {
  readonly endpoint: Endpoint;
  readonly caller: Caller;
  readonly threadId: string;
  readonly #requestId = randomUUID();

  constructor(endpoint: Endpoint, caller: Caller, threadId: string) {
    this.endpoint = endpoint;
    this.caller = caller;
    this.threadId = threadId;
  }

  get running(): Running | undefined {
    return this.endpoint.running.get(this.threadId);
  }

  async read(): Promise<Stored | undefined> {
    const found = await readThread(this.endpoint.store.backend, this.threadId);
    if (found) checkOwner(found.thread, this.threadId, this.caller.owner);
    return found && { status: found.row.status, thread: found.thread, turns: turnsOf(found.thread) };
  }

  /** A client call is always the browser's to answer. A check that throws says no. */
  async canAnswer(pending: Pending): Promise<boolean> {
    try {
      return pending.kind === 'client' || (await this.endpoint.options.canAnswer?.(pending, this.caller)) === true;
    } catch (error) {
      this.endpoint.report(error);
      return false;
    }
  }

  /** Like `canAnswer`, for a stream. A browser runs the client calls that a stream gives it, so only one gets each. */
  offer(thread: Thread, pending: Pending): Promise<boolean> {
    return isUnsafeToRepeat(thread, pending)
      ? claimCall(this.endpoint.store, this.threadId, pending, this.#requestId)
      : this.canAnswer(pending);
  }

  /** Starts a turn. It is refused with `conflict` if the Thread has this message already. */
  async prompt(user: UserMessage, answers: readonly Answer[] = []): Promise<{ turn: number; running: Running }> {
    const running = await this.#start({ answers, prompt: user.prompt }, { promptId: promptIdOf(user) });
    return { turn: turnsOf(new Thread(this.threadId, running.run.exportState())).length - 1, running };
  }

  /** Goes on from the Thread as it was read. It is refused with `conflict` if a Run or a cancel has come since. */
  resume({ thread }: Stored, answers: readonly Answer[] = []): Promise<Running> {
    return this.#start({ answers }, { state: unchangedSince(thread) });
  }

  /** Waits until the Run has the Thread, so that a refusal can still be an HTTP status. */
  async #start(input: RunInput, options: Pick<RunOptions, 'promptId' | 'state'>): Promise<Running> {
    const { threadId, caller, endpoint } = this;
    const run = endpoint.agent.stream(input, { ...options, threadId, owner: caller.owner, bindings: caller.bindings });
    for await (const first of run) {
      if (WHILE_PREPARING.includes(first.type)) continue;
      // It failed before it did anything, as when the store is down or a `forRun` throws.
      if (first.type === 'finish' && first.result.status === 'failed') throw first.result.error;
      const running = { run, first, abandoned: false };
      const forget = (): unknown => this.running === running && endpoint.running.delete(threadId);
      endpoint.running.set(threadId, running);
      run.result.then(forget, forget);
      return running;
    }
    throw new Error('A Run ended without a finish event.');
  }
}
