import type { Answer } from '../../../machines/domain.ts';
import type { Agent } from '../../agent/agent.ts';
import type { RunEvent } from '../../define/events.ts';
import { checkOwner } from '../../runtime/run/claim.ts';
import type { Run } from '../../runtime/run/handle.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { readThread, type Store } from '../../store/store.ts';
import type { ThreadState } from '../../thread/format.ts';
import { type Pending, recordAt, type Thread } from '../../thread/thread.ts';
import type { Caller, ChatOptions } from './options.ts';
import { type Intent, intents } from './turns.ts';
import { View } from './view.ts';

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
  readonly turn: number;
  /** Its browser has gone, and it has been asked to suspend. */
  abandoned: boolean;
}

export interface Stored {
  readonly status: ThreadStatus;
  readonly thread: Thread;
}

/** Whether a Run would get anywhere without a new answer. */
export function canGoOn({ status, thread }: Stored): boolean {
  if (status !== 'suspended') return status === 'crashed';
  const waits = thread.openPlaces().map((place) => recordAt(place).waiting);
  return waits.length === 0 || waits.some((wait) => !wait || wait.answer || (wait.expiresAt ?? Infinity) <= Date.now());
}

const WHILE_PREPARING: readonly RunEvent['type'][] = ['start', 'state', 'transition', 'warning'];

/** One caller's access to one of their chats. */
export class Chat {
  readonly endpoint: Endpoint;
  readonly caller: Caller;
  readonly threadId: string;

  constructor(endpoint: Endpoint, caller: Caller, threadId: string) {
    this.endpoint = endpoint;
    this.caller = caller;
    this.threadId = threadId;
  }

  get running(): Running | undefined {
    return this.endpoint.running.get(this.threadId);
  }

  async read(): Promise<Stored | undefined> {
    const found = await readThread(this.endpoint.store, this.threadId);
    if (found) checkOwner(found.thread, this.threadId, this.caller.owner);
    return found && { status: found.row.status, thread: found.thread };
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

  async view(state: ThreadState, waiting: readonly Pending[]): Promise<View> {
    const entryOf = async (pending: Pending) =>
      [pending.id, { pending, canAnswer: await this.canAnswer(pending) }] as const;
    return new View(state, new Map(await Promise.all(waiting.map(entryOf))));
  }

  /**
   * Starts a Run, and waits until it has the Thread, so that a refusal can still be an HTTP status. It is refused with
   * `conflict` if the Thread has moved on from the intent's revision, or has its message already.
   */
  async start(intent: Intent, answers: readonly Answer[] = []): Promise<Running> {
    const { threadId, caller, endpoint } = this;
    const options = { threadId, owner: caller.owner, bindings: caller.bindings };
    const run = endpoint.agent.stream({ answers, prompt: intent.user?.prompt }, options);
    intents.set(run, intent);
    for await (const first of run) {
      if (WHILE_PREPARING.includes(first.type)) continue;
      const { opened } = intent;
      const ended = first.type === 'finish' ? first.result : undefined;
      // It failed before it changed anything, as when the store is down or a `forRun` throws.
      if (!opened || ended?.state.revision === opened.revision) throw ended?.error;
      const running = { run, first, turn: opened.turn, abandoned: false };
      const forget = (): unknown => this.running === running && endpoint.running.delete(threadId);
      endpoint.running.set(threadId, running);
      run.result.then(forget, forget);
      return running;
    }
    throw new Error('A Run ended without a finish event.');
  }
}
