import type { Command, Prompt } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { callHost, RunchartError } from '../base/errors.ts';
import type { Agent } from '../define/agent.ts';
import type { Bindings } from '../define/bindings.ts';
import type { RunEvent } from '../define/events.ts';
import type { RunResult } from '../define/result.ts';
import type { Run, RunOptions } from '../define/run.ts';
import { LOOK_MS } from '../store/watch.ts';
import type { ThreadState } from '../thread/format.ts';

export interface Invoked extends Pick<RunOptions, 'owner' | 'state'> {
  readonly prompt: Prompt;
  readonly threadId: string;
  readonly promptId: string;
}

const gone = (threadId: string): RunchartError =>
  new RunchartError(
    'not_found',
    `Thread '${threadId}' has been deleted since this actor began it. Sending its prompt again could repeat what it did, so nothing was run.`,
  );

/** The Run behind one actor of `fromAgent`: a new one, or one that goes on from where an earlier process got to. */
export class Invocation {
  /** Whether the Thread has had the prompt. */
  begun: 'no' | 'maybe' | 'yes';
  readonly #agent: Agent<unknown>;
  /** Commands that came before there was a Run to take them. */
  readonly #early: Command[] = [];
  #run: Run<unknown> | undefined;
  #cancel: 'wanted' | 'sent' | undefined;
  #isStopped = false;

  constructor(agent: Agent<unknown>, begun: Invocation['begun']) {
    this.#agent = agent;
    this.begun = begun;
  }

  send(command: Command): void {
    if (command.type === 'cancel') {
      this.#cancel ??= 'wanted';
      this.#cancelRun();
    } else if (this.#run) this.#run.send(command);
    else this.#early.push(command);
  }

  stop(): void {
    this.#isStopped = true;
    this.send({ type: 'cancel' });
  }

  get #hasThread(): boolean {
    return this.#run?.actor.getSnapshot().matches('preparing') === false;
  }

  unstoredState(): ThreadState | undefined {
    return this.#hasThread && !this.#agent.config.store ? this.#run?.exportState() : undefined;
  }

  /** A Run that is cancelled before it has taken up its Thread leaves that as it was, with its calls still open. */
  #cancelRun(): void {
    if (this.#cancel === 'wanted' && (this.#hasThread || this.begun !== 'yes')) this.#run?.send({ type: 'cancel' });
  }

  async follow(
    invoked: Invoked,
    bind: () => Awaitable<Bindings | undefined>,
    tell: (event: RunEvent) => void,
  ): Promise<void> {
    const bindings = await callHost('bindings() of fromAgent()', bind);
    while (!(await this.#goOn(invoked, bindings, tell))) await new Promise((resume) => setTimeout(resume, LOOK_MS));
  }

  /** Says whether it is over. It is not while another Run has the Thread, as after a crash for the rest of a lease. */
  async #goOn(invoked: Invoked, bindings: Bindings | undefined, tell: (event: RunEvent) => void): Promise<boolean> {
    const { prompt, threadId, promptId, owner, state } = invoked;
    const { store } = this.#agent.config;
    const stored = this.begun === 'no' ? undefined : await store?.get(threadId, { owner });
    const hasBegun = (stored?.state ?? state)?.marks.some((mark) => mark.promptId === promptId) === true;
    if (store && this.begun === 'yes' && !hasBegun) throw gone(threadId);
    if (hasBegun) this.begun = 'yes';
    if (hasBegun && stored && this.#cancel === 'wanted') {
      this.#cancel = 'sent';
      await this.#agent.cancel(threadId, { owner, bindings });
      return this.#isStopped;
    }
    if (this.#isStopped && (store || !hasBegun)) return true;
    if (stored?.status === 'running') return false;

    // Resuming would bring a Thread back that has been cancelled. This gives its result and leaves it so.
    const isOver = hasBegun && (stored?.status === 'cancelled' || (stored?.status === 'failed' && this.#cancel));
    const signal = isOver ? AbortSignal.abort() : undefined;
    const options = { threadId, promptId, owner, state, bindings, signal };
    const run = this.#agent.start(hasBegun ? { answers: [] } : prompt, options);
    this.#run = run;
    this.#cancelRun();
    for (const command of this.#early.splice(0)) run.send(command);
    try {
      for await (const event of run) {
        if (event.type === 'request') this.begun = 'yes';
        if (event.type === 'state') this.#cancelRun();
        if (event.type === 'finish' && store && !isOver && wasOvertaken(event.result)) break;
        tell(event);
        if (event.type === 'finish') return true;
      }
    } catch (error) {
      if (!store || this.begun === 'no' || (error as RunchartError).code !== 'conflict') throw error;
    }
    // A worker or another process has gone on with the Thread, and this actor follows it to its end.
    this.#run = undefined;
    if (this.begun === 'no') this.begun = 'maybe';
    return false;
  }
}

/** Whether a Run ended because of what another wrote, so that its own view of the Thread is out of date. */
const wasOvertaken = ({ status, error, pending }: RunResult<unknown>): boolean =>
  error?.code === 'conflict' || error?.code === 'lease_lost' || (status === 'cancelled' && pending.length > 0);
