import type { Awaitable } from '../base/awaitable.ts';
import type { RunchartError } from '../base/errors.ts';
import type { Bindings } from './bindings.ts';
import type { RunResult } from './result.ts';

export interface WorkOptions<Output = string> {
  /** Bindings are never saved, so the worker asks for them for each Run. */
  bindings?(thread: { readonly threadId: string; readonly owner: string | undefined }): Awaitable<Bindings | undefined>;
  /** How many Threads it works on at once. Default 10. */
  readonly concurrency?: number | undefined;
  /** Called after each Run, however that ended. */
  onResult?(result: RunResult<Output>): unknown;
  /** Called when a Run could not start, the store is away or a Thread is given up on. By default it is logged. */
  onError?(error: RunchartError, threadId: string | undefined): unknown;
}

export interface Worker {
  /** Takes no more Threads, and resolves when its Runs have ended or suspended. */
  stop(): Promise<void>;
}
