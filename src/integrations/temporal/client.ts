import { nanoid } from 'nanoid';
import type { Answer, Prompt } from '../../../machines/domain.ts';
import { answerStored } from '../../agent/stored.ts';
import { RunchartError } from '../../base/errors.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Agent, AnswerOptions } from '../../define/agent.ts';
import { type Bindings, checkBindings } from '../../define/bindings.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import { OPTIONS_SHAPE } from '../../define/run.ts';
import { REAL_WORLD } from '../../runtime/live/real-world.ts';
import { readPrompt } from '../../runtime/run/input.ts';
import { conflict } from '../../store/session.ts';
import type { Pending } from '../../thread/view.ts';
import { type NotedThread, notingMetadata, reopen } from './notes.ts';
import { type TemporalOptions, targetOf } from './options.ts';
import { CANCEL, WAKE } from './protocol.ts';
import { connectSignals, type Signals } from './signals.ts';
import {
  changes,
  readBrief,
  readWhole,
  type TemporalResult,
  type TemporalUpdate,
  updateOf,
  type Watched,
} from './watch.ts';

export interface StartOptions {
  /** Continues this Thread, or starts it. A new id when left out. */
  readonly threadId?: string | undefined;
  /** A Thread that has an owner is refused to any other. */
  readonly owner?: string | undefined;
  /** Kept with the Thread for the worker's `bindings`, until a later `start` gives another. */
  readonly metadata?: Bindings['metadata'];
}

export interface WatchOptions {
  /** The caller, who must be the Thread's owner. `undefined` is a caller with no owner. Only an operator leaves it out. */
  readonly owner?: string | undefined;
  /** Stops the waiting, not the Run. */
  readonly signal?: AbortSignal | undefined;
}

export interface TemporalClient<Output = string> {
  /** Saves the prompt and hands the Thread to a worker. */
  start(prompt: Prompt, options?: StartOptions): Promise<{ threadId: string }>;
  /** `agent.answer`, and then a worker acts on it. With no answers, the Thread goes on from what was saved. */
  answer(threadId: string, answers: readonly Answer[], options?: AnswerOptions): Promise<{ pending: Pending[] }>;
  /** Resolves once the Run has ended. It needs no worker. */
  cancel(threadId: string, options?: WatchOptions): Promise<void>;
  /** The Thread as it is saved, until the Run ends. Saves that come close together are seen as one. */
  watch(threadId: string, options?: WatchOptions): AsyncIterable<TemporalUpdate<Output>>;
  /** Waits until the Run ends or, unless `throughPauses` is set, until it needs an answer. */
  result(
    threadId: string,
    options?: WatchOptions & { readonly throughPauses?: boolean | undefined },
  ): Promise<TemporalResult<Output>>;
  /** The store stays open. */
  close(): Promise<void>;
}

const START_SHAPE: Shape = { threadId: is.name, owner: is.name, metadata: is.object };
const WATCH_SHAPE: Shape = { threadId: is.name, owner: is.name, signal: OPTIONS_SHAPE.signal as Shape };

const isConflict = (error: unknown): boolean => error instanceof RunchartError && error.code === 'conflict';

/** A worker writes its note just after a pause has become visible, which must not cost a prompt answer its turn. */
const pastNote = <Value>(write: () => Promise<Value>): Promise<Value> =>
  write().catch((error) => (isConflict(error) ? write() : Promise.reject(error)));

/**
 * Starts and follows Runs that `temporalWorker`s execute. It connects at its first use.
 *
 * @example
 * const client = temporalClient(agent);
 * const { threadId } = await client.start('Refund order 17.', { owner: 'acme' });
 * const { status, pending } = await client.result(threadId);
 */
export function temporalClient<Output>(agent: Agent<Output>, options: TemporalOptions = {}): TemporalClient<Output> {
  const target = targetOf('temporalClient', agent, options);
  const { store } = target;
  let connected: Promise<Signals> | undefined;
  let isClosed = false;

  /** Comes before any write, so that a server which cannot be reached leaves the Thread as it was. */
  function connect(): Promise<Signals> {
    if (isClosed) throw new RunchartError('temporal_failed', 'The client has been closed.');
    connected ??= connectSignals(target).catch((error) => {
      connected = undefined;
      throw error;
    });
    return connected;
  }

  const hasWorkflow = async (threadId: string): Promise<boolean> => (await connect()).isOpen(threadId);

  function watching(method: string, threadId: string, given: WatchOptions, more?: Shape): Watched {
    checkOptions('invalid_input', `${method}()`, { ...given, threadId }, { ...WATCH_SHAPE, ...more }, ['threadId']);
    return { store, threadId, caller: 'owner' in given ? { owner: given.owner } : {}, signal: given.signal };
  }

  return {
    async start(prompt, given = {}) {
      checkOptions('invalid_input', 'start()', given, START_SHAPE);
      readPrompt(prompt);
      const { threadId = `thread_${nanoid()}`, owner } = given;
      const { metadata } = checkBindings({ metadata: given.metadata });
      const world = { ...REAL_WORLD, store: () => (given.metadata ? notingMetadata(store, metadata) : store) };
      const signals = await connect();
      await pastNote(() => answerStored(blueprintFor(agent), world, threadId, [], { owner, prompt }));
      await signals.wake(threadId);
      return { threadId };
    },

    async answer(threadId, answers, given = {}) {
      const signals = await connect();
      const result = await pastNote(async () => {
        const recorded = await agent.answer(threadId, answers, given);
        if (answers.length > 0 || given.prompt !== undefined) return recorded;
        const thread = await readBrief({ store, threadId, caller: given });
        if (thread.status === 'running' || !(await reopen(store, thread))) throw conflict(threadId);
        return recorded;
      });
      await signals.wake(threadId);
      return result;
    },

    async cancel(threadId, given = {}) {
      const watched = watching('cancel', threadId, given);
      const signals = await connect();
      for await (const thread of changes(watched, readBrief, false, hasWorkflow)) {
        // A failure that no worker has noted is one of the store, which the workflow is about to retry.
        if (thread.status === 'failed' && !thread.ending && (await signals.isOpen(threadId))) {
          await reopen(store, thread);
          continue;
        }
        try {
          await agent.cancel(threadId, watched.caller);
          break;
        } catch (error) {
          // Only the worker that holds the Thread can stop its calls. If it is dead, its lease runs out.
          if (!isConflict(error) || !(await signals.signal(threadId, CANCEL))) throw error;
        }
      }
      await signals.signal(threadId, WAKE); // The workflow finds nothing left to do, and closes.
    },

    async *watch(threadId, given = {}) {
      for await (const thread of changes(watching('watch', threadId, given), readWhole, true, hasWorkflow)) {
        yield updateOf<Output>(thread);
        if (thread.ending && thread.ending.status !== 'suspended') return;
      }
    },

    async result(threadId, given = {}) {
      const watched = watching('result', threadId, given, { throughPauses: is.boolean });
      const isAtRest = ({ ending }: NotedThread) => ending && !(given.throughPauses && ending.status === 'suspended');
      const threads = changes(watched, readBrief, false, hasWorkflow);
      for (;;) {
        const whole = isAtRest((await threads.next()).value) && (await readWhole(watched));
        if (whole && isAtRest(whole)) return updateOf<Output>(whole) as TemporalResult<Output>;
      }
    },

    async close() {
      isClosed = true;
      const signals = await connected?.catch(() => undefined);
      connected = undefined;
      await signals?.close();
    },
  };
}
