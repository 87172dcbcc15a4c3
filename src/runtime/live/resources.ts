import { settle } from '../../base/awaitable.ts';
import { messageOf } from '../../base/errors.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Plugin, Work } from '../../define/plugin.ts';

const ignore = (): void => {};

/** What a Run has opened, and must close before it ends: plugins, cleanups, credentials and sub-agents. */
export class Resources {
  readonly #warn: (message: string) => void;
  #plugins: Map<Plugin, unknown> | undefined;
  /** Events from before all the plugins had started. */
  #backlog: RunEvent[] | undefined = [];
  #closers: (() => unknown)[] | undefined;
  #unfinished: Set<Promise<unknown>> | undefined;
  #controller: AbortController | undefined;
  #phase: 'open' | 'stopping' | 'closed' = 'open';

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Aborts when the Run begins to end. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#phase !== 'open') this.#controller.abort();
    return this.#controller.signal;
  }

  get isEmpty(): boolean {
    return this.#plugins === undefined && this.#closers === undefined && this.#unfinished === undefined;
  }

  /** The instance of a plugin that has started, in a list of one. */
  instanceOf(plugin: object): [unknown] | undefined {
    return this.#plugins?.has(plugin as Plugin) ? [this.#plugins.get(plugin as Plugin)] : undefined;
  }

  /** A plugin that was still starting when the Run ended is closed at once. */
  addPlugin(plugin: Plugin, instance: unknown, isLast: boolean): void {
    if (this.#phase !== 'open') {
      this.#closePlugin(plugin, instance);
      return;
    }
    for (const event of this.#backlog ?? []) this.#tellOne(plugin, instance, event);
    this.#plugins = (this.#plugins ?? new Map()).set(plugin, instance);
    if (isLast) this.#backlog = undefined;
  }

  tellPlugins(event: RunEvent): void {
    this.#backlog?.push(event);
    for (const [plugin, instance] of this.#plugins ?? []) this.#tellOne(plugin, instance, event);
  }

  /** Wraps `start` in the plugins' `around` hooks. The function that it returns calls `start` exactly once. */
  around(work: Work, start: () => void): () => void {
    let proceed = start;
    for (const [plugin, instance] of this.#plugins ?? []) {
      if (!plugin.around) continue;
      const inner = proceed;
      proceed = () => {
        let started = false;
        const once = (): void => {
          if (started) return;
          started = true;
          inner();
        };
        settle(() => plugin.around?.(work, once, instance), ignore, this.#complaint(plugin, 'around'));
        once();
      };
    }
    return proceed;
  }

  onEnd(cleanup: () => unknown): void {
    this.#closers ??= [];
    this.#closers.push(cleanup);
    if (this.#phase === 'closed') this.#runClosers();
  }

  /** Has the Run wait for `work` before it ends. */
  finishFirst(work: Promise<unknown>): void {
    this.#unfinished ??= new Set();
    const forget = (): unknown => this.#unfinished?.delete(tracked);
    const tracked: Promise<unknown> = work.then(forget, forget);
    this.#unfinished.add(tracked);
  }

  stop(): void {
    this.#phase = 'stopping';
    this.#controller?.abort();
  }

  /** Tells the plugins of `last`, and closes everything. It returns nothing if there is nothing to wait for. */
  close(last?: RunEvent): Promise<unknown> | undefined {
    this.#phase = 'closed';
    if (this.isEmpty) return undefined;
    this.#runClosers();
    const unfinished = Promise.all(this.#unfinished ?? []);
    if (last) this.tellPlugins(last);
    return Promise.all([unfinished, this.#closePlugins()]);
  }

  #complaint(plugin: Plugin, hook: string): (error: unknown) => void {
    return (error) => this.#warn(`${hook}() of plugin '${plugin.id}' threw: ${messageOf(error)}`);
  }

  #tellOne(plugin: Plugin, instance: unknown, event: RunEvent): void {
    if (!plugin.onEvent) return;
    // A listener that throws on every event must not be told of its own failures without end.
    const failed = event.type === 'warning' ? ignore : this.#complaint(plugin, 'onEvent');
    settle(() => plugin.onEvent?.(event, instance), ignore, failed);
  }

  #closePlugin(plugin: Plugin, instance: unknown): Promise<unknown> {
    return (async () => plugin.close?.(instance))().catch(this.#complaint(plugin, 'close'));
  }

  async #closePlugins(): Promise<void> {
    for (const [plugin, instance] of [...(this.#plugins ?? [])].reverse()) {
      this.#plugins?.delete(plugin);
      await this.#closePlugin(plugin, instance);
    }
  }

  #runClosers(): void {
    for (const cleanup of this.#closers?.splice(0) ?? []) {
      const warn = (error: unknown): void => this.#warn(`An onEnd() cleanup threw: ${messageOf(error)}`);
      this.finishFirst((async () => cleanup())().catch(warn));
    }
  }
}
