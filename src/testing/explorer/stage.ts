import type { Credential } from '../../define/bindings.ts';
import type { Reconciled } from '../../define/steps.ts';
import type { CallSettings, Generation, Model, StreamPart } from '../../model/spec.ts';
import type { LiveCall, LiveRun, RunBase, World } from '../../runtime/live/live.ts';
import { Strays } from '../../runtime/live/strays.ts';
import type { StoreBackend, ThreadWrite } from '../../store/contract.ts';
import { Ledger } from '../../store/resumed-pauses.ts';
import { createStore, type Store } from '../../store/store.ts';
import type { Watcher } from '../../store/watch.ts';
import { type Reply, Tally } from '../function-model.ts';
import { whole } from './names.ts';
import { outcomeOf, Task } from './task.ts';

export const LEASE_MS = 30_000;

/** A request that waits for the explorer to say how the model answers. */
export interface HeldRequest {
  readonly run: LiveRun;
  readonly settings: CallSettings;
  readonly purpose: string | undefined;
  readonly isStream: boolean;
  /** Set once all of a streamed reply has come but its finish. */
  streamed: Reply | undefined;
  /** Gives the reply; `isWhole` is false to hold its finish back. */
  say(reply: Reply, isWhole: boolean): void;
  /** Ends a reply whose finish was held back, or fails the request. */
  end(error?: unknown): void;
}

export interface HeldWrite {
  readonly change: ThreadWrite;
  resolve(isWritten: boolean): void;
  reject(error: unknown): void;
}

/** What outlives a crash. */
export interface Outside {
  readonly disk: StoreBackend | undefined;
  isReal(call: LiveCall): boolean;
  onRequest(settings: CallSettings): void;
  onExecute(call: LiveCall): void;
  /** A check, a hook or a body begins or goes on, having seen `what`. */
  onCode(task: Task, what: string): void;
  /** `reconcile` has said that a lost try did nothing. */
  onCleared(call: LiveCall): void;
  onHistoryRead(): void;
  now(): number;
  newId(): string;
}

const partsOf = ({ content }: Generation): StreamPart[] =>
  content.map((item) =>
    'text' in item ? { type: `${item.type}-delta`, id: item.type, delta: item.text } : item,
  ) as StreamPart[];

/** One process, as the explorer has it: a world in which nothing happens until a choice is made. */
export class Stage implements World {
  readonly requests = new Set<HeldRequest>();
  readonly tasks = new Set<Task>();
  readonly writes: HeldWrite[] = [];
  readonly timers = new Set<object>();
  readonly watchers = new Set<Watcher>();
  readonly ledger = new Ledger(256);
  readonly strays = new Strays();
  readonly clock: World['clock'];
  heldCredentials = 0;
  /** A crashed process does nothing more, whatever was on its way. */
  dead = false;
  readonly #outside: Outside;
  readonly #store: Store | undefined;
  #callPrefix = '';
  #calls = 0;

  constructor(outside: Outside) {
    this.#outside = outside;
    const { disk } = outside;
    const write = (change: ThreadWrite) =>
      new Promise<boolean>((resolve, reject) => this.writes.push({ change, resolve, reject }));
    this.#store = disk && createStore({ ...disk, write }, { leaseMs: LEASE_MS });
    this.clock = {
      now: outside.now,
      setTimeout: (callback) => this.timers.add(callback) && callback,
      clearTimeout: (timer) => this.timers.delete(timer as object),
    };
  }

  store(): Store | undefined {
    return this.#store;
  }

  /** A call's id depends on where it is in its transcript and not on the path, so that equal states have equal keys. */
  newId(kind: Parameters<World['newId']>[0]): string {
    if (kind === 'wait') return 'again_';
    return kind === 'call' ? `${this.#callPrefix}${this.#calls++}_` : this.#outside.newId();
  }

  readonly credentials = (audience: string): Credential => {
    this.heldCredentials++;
    return { value: `placeholder for ${audience}` as Credential['value'], release: () => this.heldCredentials-- };
  };

  watch(_: Store, __: string, watcher: Watcher): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }

  random(): number {
    return 0;
  }

  onHistoryRead(): void {
    this.#outside.onHistoryRead();
  }

  /** Resolves when the model has begun to answer. `finished` settles when it has ended. */
  #ask(run: LiveRun, settings: CallSettings, purpose: string | undefined, isStream: boolean) {
    this.#outside.onRequest(settings);
    return new Promise<{ generation: Generation; finished: Promise<unknown> | undefined }>((resolve, reject) => {
      let finish: (error: unknown) => void = reject;
      const request: HeldRequest = {
        run,
        settings,
        purpose,
        isStream,
        streamed: undefined,
        say: (reply, isWhole) => {
          this.#callPrefix = `${run.parent?.id.slice(-6) ?? ''}${run.workspace.transcript.messages.length}_`;
          this.#calls = 0;
          const tally = new Tally(settings);
          const generation = { content: tally.add(reply), ...tally.finish(), warnings: undefined };
          if (isWhole) this.requests.delete(request);
          else request.streamed = reply;
          const finished = isWhole ? undefined : new Promise((ended) => (finish = ended));
          resolve({ generation, finished });
        },
        end: (error) => {
          this.requests.delete(request);
          finish(error);
        },
      };
      this.requests.add(request);
    });
  }

  model(_: Model, host: RunBase, purpose?: string): Model {
    const run = host as LiveRun;
    const doStream = async (settings: CallSettings) => {
      const { generation, finished } = await this.#ask(run, settings, purpose, true);
      const { finishReason, usage } = generation;
      const parts = [...partsOf(generation), { type: 'finish', finishReason, usage }];
      // A reader alone: a real ReadableStream would cost more than the rest of a replay's step.
      const read = async () => {
        const error = parts.length === 1 && finished && (await finished);
        if (error) throw error;
        return { done: parts.length === 0, value: parts.shift() };
      };
      return { stream: { getReader: () => ({ read, cancel: async () => {} }) } };
    };
    return {
      specificationVersion: 'v4',
      provider: 'runchart.explorer',
      modelId: 'explorer',
      supportedUrls: { '*': [/^/] },
      doGenerate: async (settings: CallSettings) => (await this.#ask(run, settings, purpose, false)).generation,
      doStream,
    };
  }

  /** Runs code at once, and keeps track of it only for the sake of the fakes that it calls. */
  #follow<Value>(call: LiveCall, kind: Task['kind'], work: () => Promise<Value>): Promise<Value> {
    const task = new Task(call, kind, 'running');
    this.tasks.add(task);
    this.#outside.onCode(task, whole(call.args));
    return task.run(work).finally(() => {
      task.state = { value: undefined };
      this.tasks.delete(task);
    });
  }

  consult<Value>(call: LiveCall, work: () => Promise<Value>): Promise<Value> {
    if (this.dead) return new Promise(() => {});
    return this.#follow(call, 'check', work).then((found) => {
      if ((found as Reconciled)?.happened === false) this.#outside.onCleared(call);
      return found;
    });
  }

  wrap(call: LiveCall, work: () => Promise<unknown>): Promise<unknown> {
    return this.dead ? new Promise(() => {}) : this.#follow(call, 'hook', work);
  }

  execute(call: LiveCall, body: () => unknown): unknown {
    if (this.dead) return new Promise(() => {});
    const isReal = call.step !== undefined || this.#outside.isReal(call);
    const { isSubagent, hasSteps } = call.entry?.traits ?? {};
    if (isReal && (isSubagent || hasSteps)) {
      // One that goes on after a pause or a crash is not executed anew. What happens inside it is held, piece by piece.
      if (!call.run.workspace.thread.below(call.id)) this.#outside.onExecute(call);
      return isSubagent ? body() : this.#follow(call, 'body', async () => body());
    }
    const task = new Task(call, 'try', isReal ? 'waiting' : 'stub');
    this.tasks.add(task);
    if (!isReal) this.#outside.onExecute(call);
    task.start = () => {
      task.state = 'running';
      this.#outside.onExecute(call);
      outcomeOf(() => task.run(body)).then((given) => Object.assign(task, { state: given }));
    };
    return new Promise((resolve, reject) => {
      task.deliver = (given) => {
        this.tasks.delete(task);
        for (const hook of this.tasks)
          if (hook.kind === 'hook' && hook.call === call)
            this.#outside.onCode(hook, 'value' in given ? whole(given.value) : whole(given.error));
        if ('value' in given) resolve(given.value);
        else reject(given.error);
      };
    });
  }

  /** The requests that a Run still waits for. */
  liveRequests(): HeldRequest[] {
    return [...this.requests].filter(({ settings }) => !settings.abortSignal?.aborted);
  }

  /** The tasks that a call waits for, and those that were given up on in the middle, whose code runs on. */
  liveTasks(): Task[] {
    return [...this.tasks].filter(
      ({ scope, state, held, kind }) => !scope.isOver || held.size > 0 || (state === 'running' && kind === 'try'),
    );
  }
}
