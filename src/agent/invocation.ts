import type { Command, Prompt } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { callHost, type RunchartError } from '../base/errors.ts';
import type { Agent } from '../define/agent.ts';
import type { Bindings } from '../define/bindings.ts';
import type { RunEvent } from '../define/events.ts';
import type { Run, RunOptions } from '../define/run.ts';
import { LOOK_MS } from '../store/watch.ts';
import type { ThreadState } from '../thread/format.ts';

export interface Invoked extends Pick<RunOptions, 'owner' | 'state'> {
  readonly prompt: Prompt;
  readonly threadId: string;
  readonly promptId: string;
}

/** The Run behind one actor of `fromAgent`: a new one, or one that goes on from where an earlier process got to. */
export class Invocation {
  readonly #agent: Agent<unknown>;
  #mayHaveBegun: boolean;
  /** Commands that came before there was a Run to take them. */
  readonly #early: Command[] = [];
  #run: Run<unknown> | undefined;
  #isStopped = false;

  constructor(agent: Agent<unknown>, mayHaveBegun: boolean) {
    this.#agent = agent;
    this.#mayHaveBegun = mayHaveBegun;
  }

  send(command: Command): void {
    if (this.#run) this.#run.send(command);
    else this.#early.push(command);
  }

  stop(): void {
    this.#isStopped = true;
    this.send({ type: 'cancel' });
  }

  unstoredState(): ThreadState | undefined {
    const isOpen = this.#run && !this.#run.actor.getSnapshot().matches('preparing');
    return isOpen && !this.#agent.config.store ? this.#run?.exportState() : undefined;
  }

  /** The Thread as the store has it, once no Run holds it: after a crash, that takes the rest of a lease. */
  async #whenFree({ threadId, owner }: Invoked) {
    for (;;) {
      const stored = this.#mayHaveBegun ? await this.#agent.config.store?.get(threadId, { owner }) : undefined;
      if (stored?.status !== 'running' || this.#isStopped) return stored;
      await new Promise((resume) => setTimeout(resume, LOOK_MS));
    }
  }

  async follow(
    invoked: Invoked,
    bind: () => Awaitable<Bindings | undefined>,
    tell: (event: RunEvent) => void,
  ): Promise<void> {
    const { prompt, threadId, promptId, owner, state } = invoked;
    const bindings = await callHost('bindings() of fromAgent()', bind);
    const stored = await this.#whenFree(invoked);
    const hasBegun = (stored?.state ?? state)?.marks.some((mark) => mark.promptId === promptId) === true;
    if (this.#isStopped) return hasBegun && stored ? this.#agent.cancel(threadId, { owner, bindings }) : undefined;

    // Resuming would bring a Thread back that someone has cancelled since. This gives its result and leaves it so.
    const signal = hasBegun && stored?.status === 'cancelled' ? AbortSignal.abort() : undefined;
    const run = this.#agent.start(hasBegun ? { answers: [] } : prompt, {
      threadId,
      promptId,
      owner,
      state,
      bindings,
      signal,
    });
    const early = this.#early.splice(0);
    this.#run = run;
    for (const command of early) run.send(command);
    let isLost = false;
    try {
      for await (const event of run) {
        isLost = event.type === 'finish' && this.#hasLost(event.result.error);
        if (!isLost) tell(event);
      }
    } catch (error) {
      if (!this.#mayHaveBegun || !this.#hasLost(error as RunchartError)) throw error;
      isLost = true;
    }
    if (!isLost) return;
    // A worker or another process has gone on with the Thread, and this actor follows it to its end.
    this.#run = undefined;
    this.#mayHaveBegun = true;
    await new Promise((resume) => setTimeout(resume, LOOK_MS));
    return this.follow(invoked, () => bindings, tell);
  }

  #hasLost(error: RunchartError | undefined): boolean {
    return this.#agent.config.store !== undefined && (error?.code === 'conflict' || error?.code === 'lease_lost');
  }
}
