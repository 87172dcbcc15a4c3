import { setTimeout as sleep } from 'node:timers/promises';
import { type Awaitable, isThenable } from '../../base/awaitable.ts';
import type { RunResult } from '../../define/result.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { Thread } from '../../thread/thread.ts';
import { type Chat, canGoOn, type Stored } from './chat.ts';
import type { Connection } from './connection.ts';
import { wantDrafts, withDraft } from './drafts.ts';
import { failure, type Refusal, refusalOf, unlessConflict } from './refusal.ts';
import { type Change, Reply } from './reply.ts';
import type { Running } from './running.ts';
import { NO_TURNS, type Step, type Turn, turnsOf, withoutWaits } from './turns.ts';

/** The turn that a response is about. */
export interface Subject {
  readonly turn: number;
  /** The chat as this request found it, with the message that it brought. */
  readonly turns: readonly Turn[];
  /** The Thread as it was read, unless this request has started a Run. */
  readonly stored?: Stored | undefined;
  readonly running?: Running | undefined;
  /** A person has asked for the turn to go on. */
  readonly isAsked?: boolean;
}

export const subjectOf = (running: Running): Subject => ({
  turn: running.turns.length - 1,
  turns: running.turns,
  running,
});

export const latestIn = (stored: Stored | undefined): Subject => {
  const turns = stored?.turns ?? NO_TURNS;
  return { turn: turns.length - 1, turns, stored };
};

export const hasFailed = (status: ThreadStatus): boolean => status === 'failed' || status === 'stuck';

/** Says a turn in one protocol. Calls come one at a time: a promise that one returns is awaited before the next. */
export interface Writer {
  /** `reply` is all that has been written, this change included. */
  write(change: Change, reply: Reply): Awaitable<void>;
  /** `turns` is the whole chat as it stands. */
  end(status: ThreadStatus, turns: readonly Turn[]): Awaitable<void>;
  fail(refusal: Refusal): void;
}

/** How long to wait before reading a Thread that another Run holds, for the given try. */
export const pause = (tries: number, longestMs: number): Promise<void> => sleep(Math.min(longestMs, 10 * 2 ** tries));

/** Sends one turn to one browser. */
class Follower {
  readonly #chat: Chat;
  readonly #connection: Connection;
  readonly #writer: Writer;
  readonly #subject: Subject;
  readonly #sent = new Reply();
  /** Set while the writer is busy with earlier changes. */
  #backlog: Promise<unknown> | undefined;

  constructor(chat: Chat, connection: Connection, writer: Writer, subject: Subject) {
    this.#chat = chat;
    this.#connection = connection;
    this.#writer = writer;
    this.#subject = subject;
  }

  /**
   * Sends what the store has, and then what a Run adds to it. A Run in another process is followed through the store,
   * and whatever any Run leaves unfinished is taken up here.
   */
  async follow(): Promise<void> {
    const chat = this.#chat;
    const { turn, isAsked = false } = this.#subject;
    let { stored, running } = this.#subject;
    for (let tries = 0; !running; tries++) {
      const steps = stored?.turns[turn]?.steps ?? [];
      const isOver = this.#connection.closed || turn < (stored?.turns.length ?? 0) - 1;
      const nearby = chat.running;
      if (!stored || isOver) return this.#end('completed', stored?.turns ?? []);
      if (nearby?.turns.length === turn + 1) await this.#watch(nearby);
      else if (stored.status === 'running') {
        await this.#show(withDraft(steps, stored));
        await wantDrafts(chat.endpoint.store, stored);
        await pause(tries, 200);
      } else if (canGoOn(stored)) {
        running = await chat.resume(stored, isAsked).catch(unlessConflict);
        if (running) break;
        await pause(tries, 200);
      } else {
        const code = hasFailed(stored.status) ? await chat.failureIn(stored) : undefined;
        return this.#end(stored.status, stored.turns, code);
      }
      stored = await chat.read();
    }
    return this.#lead(running);
  }

  /** Follows a Run that this request has started, and which depends on its connection. */
  async #lead(running: Running): Promise<void> {
    const [{ endpoint }, connection] = [this.#chat, this.#connection];
    const { onDisconnect = 'suspend' } = endpoint.options;
    connection.onDisconnect = () => {
      if (onDisconnect === 'continue') return;
      running.abandoned = true;
      running.presence.isGone = true;
      running.run.send({ type: onDisconnect });
    };
    if (connection.closed) connection.onDisconnect();

    const { status, state, error } = await this.#watch(running);
    if (status === 'failed') endpoint.report(error);
    // This hands over the client calls, and ends the calls that have no event, such as the output tool's.
    const turns = turnsOf(new Thread(state.threadId, state));
    const saved = state.unsaved
      ? turns.map((each) => ({ ...each, steps: withoutWaits(each.steps, () => true) }))
      : turns;
    return this.#end(status, saved, error?.code);
  }

  async #watch(running: Running): Promise<RunResult<unknown>> {
    const { steps, transient } = running.reply;
    for (const change of [...this.#sent.changesTo(steps), ...transient.values()]) this.#send(change);
    const leave = running.watch((change) => this.#send(change));
    return running.ended().finally(leave);
  }

  #send(change: Change): void {
    if (this.#connection.closed) return;
    this.#sent.apply(change);
    const write = (): Awaitable<void> => this.#writer.write(change, this.#sent);
    const work = this.#backlog ? this.#backlog.then(write) : write();
    if (!isThenable(work)) return;
    this.#backlog = work as Promise<void>;
    // A failure stays as the backlog, for whoever waits for that next.
    work.then(
      () => {
        if (this.#backlog === work) this.#backlog = undefined;
      },
      () => {},
    );
  }

  async #show(steps: readonly Step[]): Promise<void> {
    for (const change of this.#sent.changesTo(steps)) this.#send(change);
    await this.#backlog;
  }

  async #end(status: ThreadStatus, turns: readonly Turn[], code?: Refusal['code']): Promise<void> {
    await this.#show(turns[this.#subject.turn]?.steps ?? []);
    return hasFailed(status) ? this.#writer.fail(failure(code)) : this.#writer.end(status, turns);
  }
}

export function streamTurn(chat: Chat, connection: Connection, writer: Writer, subject: Subject): Response {
  const { options, report } = chat.endpoint;
  const work = new Follower(chat, connection, writer, subject)
    .follow()
    .catch((error) => writer.fail(refusalOf(error, report)));
  options.waitUntil?.(work);
  return connection.response;
}
