import type { Agent, Bindings, JsonObject } from 'runchart';

interface ThreadRef {
  readonly threadId: string;
  readonly owner: string | undefined;
  /** On a worker: what the client started the Thread with. */
  readonly metadata?: JsonObject;
}

export interface LoadedAgent {
  readonly agent: Agent<unknown>;
  bindingsFor(thread: ThreadRef): Promise<Bindings | undefined>;
  /** What else a module exports. */
  readonly exports: Record<string, unknown>;
}
