import type { Credential } from '../../define/bindings.ts';
import type { CallSettings, Generation, Model, StreamPart } from '../../model/spec.ts';
import type { LiveCall, LiveRun, RunBase, World } from '../../runtime/live/live.ts';
import { Strays } from '../../runtime/live/strays.ts';
import type { StoreBackend, ThreadWrite } from '../../store/contract.ts';
import { memoryBackend } from '../../store/memory.ts';
import { Ledger } from '../../store/resumed-pauses.ts';
import { createStore } from '../../store/store.ts';
import { type Reply, Tally } from '../function-model.ts';

/** A request, an execution or a write that is held until the explorer lets it through. */
interface Gate<Value> {
  resolve(value: Value): void;
  reject(error: unknown): void;
}

export interface RequestGate extends Gate<Reply> {
  readonly run: LiveRun;
  readonly settings: CallSettings;
}

export interface CallGate extends Gate<unknown> {
  readonly call: LiveCall;
  /** The try that it belongs to. The call has given up on it once this is over. */
  readonly scope: LiveCall['link']['scope'];
  /** For a tool whose body really runs: what came of it, once that is known. */
  real: 'running' | { readonly value: unknown } | { readonly error: unknown } | undefined;
}

export interface WriteGate extends Gate<boolean> {
  readonly change: ThreadWrite;
}

/** What outlives a crash. */
export interface Outside {
  readonly disk: StoreBackend | undefined;
  isReal(call: LiveCall): boolean;
  onRequest(settings: CallSettings): void;
  onExecute(call: LiveCall): void;
  now: number;
  ids: number;
}

/** A store whose leases are judged by a clock that the explorer moves. */
export function newDisk(): { disk: StoreBackend; expireLeases(): void } {
  let now = 0;
  const expireLeases = (): void => {
    now += 2 * LEASE_MS;
  };
  return { disk: memoryBackend(() => now), expireLeases };
}

const LEASE_MS = 30_000;

function partsOf({ content, finishReason, usage }: Generation): StreamPart[] {
  const parts = content.map((item) =>
    'text' in item ? { type: `${item.type}-delta`, id: item.type, delta: item.text } : item,
  );
  return [...parts, { type: 'finish', finishReason, usage }] as StreamPart[];
}

/** One process, as the explorer has it: a world in which nothing happens until a choice is made. */
export class Stage implements World {
  readonly requests = new Set<RequestGate>();
  readonly executions = new Set<CallGate>();
  readonly writes: WriteGate[] = [];
  readonly timers = new Set<object>();
  readonly ledger = new Ledger(256);
  readonly strays = new Strays();
  readonly clock: World['clock'];
  heldCredentials = 0;
  /** A crashed process does nothing more, whatever was on its way. */
  dead = false;
  readonly #outside: Outside;
  readonly #store: ReturnType<World['store']>;
  #callPrefix = '';
  #calls = 0;

  constructor(outside: Outside) {
    this.#outside = outside;
    const { disk } = outside;
    const write = (change: ThreadWrite) =>
      new Promise<boolean>((resolve, reject) => this.writes.push({ change, resolve, reject }));
    this.#store = disk && createStore({ ...disk, write }, { leaseMs: LEASE_MS });
    this.clock = {
      now: () => outside.now,
      setTimeout: (callback) => this.timers.add(callback) && callback,
      clearTimeout: (timer) => this.timers.delete(timer as object),
    };
  }

  store(): ReturnType<World['store']> {
    return this.#store;
  }

  /** A call's id depends on where it is in its transcript and not on the path, so that equal states have equal keys. */
  newId(kind: Parameters<World['newId']>[0]): string {
    if (kind === 'wait') return 'again_';
    return kind === 'call' ? `${this.#callPrefix}${this.#calls++}_` : String(this.#outside.ids++);
  }

  readonly credentials = (audience: string): Credential => {
    this.heldCredentials++;
    return { value: `placeholder for ${audience}` as Credential['value'], release: () => this.heldCredentials-- };
  };

  watch(): () => void {
    return () => {};
  }

  random(): number {
    return 0;
  }

  model(_: Model, host: RunBase): Model {
    const run = host as LiveRun;
    const doGenerate = async (settings: CallSettings): Promise<Generation> => {
      this.#outside.onRequest(settings);
      const reply = await new Promise<Reply>((resolve, reject) =>
        this.requests.add({ run, settings, resolve, reject }),
      );
      this.#callPrefix = `${run.parent?.id.slice(-6) ?? ''}${run.workspace.transcript.messages.length}_`;
      this.#calls = 0;
      const tally = new Tally(settings);
      return { content: tally.add(reply), ...tally.finish(), warnings: undefined };
    };
    const doStream = async (settings: CallSettings) => {
      // A reader alone: a real ReadableStream would cost more than the rest of a replay's step.
      const parts = partsOf(await doGenerate(settings));
      const reader = { read: async () => ({ done: parts.length === 0, value: parts.shift() }), cancel: async () => {} };
      return { stream: { getReader: () => reader } };
    };
    return {
      specificationVersion: 'v4',
      provider: 'runchart.explorer',
      modelId: 'explorer',
      supportedUrls: { '*': [/^/] },
      doGenerate,
      doStream,
    };
  }

  execute(call: LiveCall, body: () => unknown): unknown {
    if (this.dead) return new Promise(() => {});
    const isReal = this.#outside.isReal(call);
    const isRealSubagent = isReal && call.entry?.tool.kind === 'subagent';
    // A sub-agent that goes on after a pause or a crash is not executed anew.
    if (!isRealSubagent || !call.run.workspace.thread.subagent(call.id)) this.#outside.onExecute(call);
    if (isRealSubagent) return body();
    return new Promise((resolve, reject) => {
      const gate: CallGate = { call, scope: call.link.scope, real: isReal ? 'running' : undefined, resolve, reject };
      this.executions.add(gate);
      if (!isReal) return;
      // The effect happens at dispatch. What the explorer holds back, or loses, is the answer.
      (async () => body())().then(
        (value) => Object.assign(gate, { real: { value } }),
        (error) => Object.assign(gate, { real: { error } }),
      );
    });
  }

  /** The requests and executions that a Run still waits for. */
  liveRequests(): RequestGate[] {
    return [...this.requests].filter(({ settings }) => !settings.abortSignal?.aborted);
  }

  liveExecutions(): CallGate[] {
    return [...this.executions].filter(({ scope }) => !scope.isOver);
  }
}
