import { nanoid } from 'nanoid';
import type { Answer, Prompt } from '../../../machines/domain.ts';
import { answerStored, closeStored } from '../../agent/stored.ts';
import { RunchartError } from '../../base/errors.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Agent, AnswerOptions } from '../../define/agent.ts';
import { type Bindings, checkBindings } from '../../define/bindings.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import { OPTIONS_SHAPE } from '../../define/run.ts';
import { REAL_WORLD } from '../../runtime/live/real-world.ts';
import { readPrompt } from '../../runtime/run/input.ts';
import type { Pending } from '../../thread/view.ts';
import { type NotedThread, notingStart, reopen } from './notes.ts';
import { type TemporalOptions, targetOf } from './options.ts';
import { connectSignals, type Signals } from './signals.ts';
import { changes, readWatched, type TemporalResult, type TemporalUpdate, updateOf, type Watched } from './watch.ts';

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
  /** `agent.signal`, and then a worker acts on it. */
  signal(threadId: string, name: string, value?: unknown, options?: Pick<AnswerOptions, 'owner'>): Promise<void>;
  /** Resolves once the Run has ended. That needs no worker, but steps are undone only by one. */
  cancel(threadId: string, options?: WatchOptions): Promise<void>;
  /** The Thread as it is saved, until the Run ends. Saves that come close together are seen as one. */
  watch(threadId: string, options?: WatchOptions): AsyncIterable<TemporalUpdate<Output>>;
  /** Waits until the Run ends or, unless `throughPauses` is set, until it waits for an answer, a signal or a timer. */
  result(
    threadId: string,
    options?: WatchOptions & { readonly throughPauses?: boolean | undefined },
  ): Promise<TemporalResult<Output>>;
  /** The store stays open. */
  close(): Promise<void>;
}

const START_SHAPE: Shape = { threadId: is.name, owner: is.name, metadata: is.object };
const WATCH_SHAPE: Shape = { threadId: is.name, owner: is.name, signal: OPTIONS_SHAPE.signal as Shape };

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
  const { store, taskQueue } = target;
  const blueprint = blueprintFor(agent);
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
      const world = { ...REAL_WORLD, store: () => notingStart(store, taskQueue, given.metadata && metadata) };
      const signals = await connect();
      await answerStored(blueprint, world, threadId, [], { owner, prompt });
      await signals.wake(threadId);
      return { threadId };
    },

    async answer(threadId, answers, given = {}) {
      const signals = await connect();
      const result = await agent.answer(threadId, answers, given);
      for (let isSaved = answers.length > 0 || given.prompt !== undefined; !isSaved; ) {
        const thread = await readWatched({ store, threadId, caller: given });
        isSaved = thread.status === 'running' || (await reopen(store, thread));
      }
      await signals.wake(threadId);
      return result;
    },

    async signal(threadId, name, value, given) {
      const signals = await connect();
      await agent.signal(threadId, name, value, given);
      await signals.wake(threadId);
    },

    async cancel(threadId, given = {}) {
      const watched = watching('cancel', threadId, given);
      const signals = await connect();
      let isSent = false;
      for await (const thread of changes(watched, false, hasWorkflow)) {
        // A failure that no worker has noted is one of the store, which the workflow is about to retry.
        if (thread.status === 'failed' && !thread.ending && (await signals.isOpen(threadId))) {
          await reopen(store, thread);
          continue;
        }
        // Only the worker that holds the Thread can stop its calls. If it is dead, its lease runs out.
        if (!isSent || thread.status === 'crashed') await closeStored(blueprint, REAL_WORLD, threadId, watched.caller);
        isSent = true;
        const { status } = await readWatched(watched);
        if (status !== 'running' && status !== 'crashed') break;
      }
      await signals.wake(threadId); // The workflow has the steps undone, if there are any, and closes.
    },

    async *watch(threadId, given = {}) {
      for await (const thread of changes(watching('watch', threadId, given), true, hasWorkflow)) {
        yield updateOf<Output>(thread);
        if (thread.ending && thread.ending.status !== 'suspended') return;
      }
    },

    async result(threadId, given = {}) {
      const watched = watching('result', threadId, given, { throughPauses: is.boolean });
      const isAtRest = ({ ending }: NotedThread) => ending && !(given.throughPauses && ending.status === 'suspended');
      const threads = changes(watched, false, hasWorkflow);
      for (;;) {
        const { value: thread } = await threads.next();
        if (isAtRest(thread)) return updateOf<Output>(thread) as TemporalResult<Output>;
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
