import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../../../machines/domain.ts';
import type { ErrorCode } from '../../base/errors.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { Thread } from '../../thread/thread.ts';
import type { BrowserReply } from './body.ts';
import { type Chat, canGoOn, type Running, type Stored } from './chat.ts';
import { Connection } from './connection.ts';
import { type Offer, stepsOf } from './messages.ts';
import { failureText, refusalOf, unlessConflict } from './refusal.ts';
import { Relay } from './relay.ts';
import { callsOf, replyId, type Turn, turnsOf } from './turns.ts';
import { Writer } from './writer.ts';

/** The assistant message that a response is about. */
export interface Subject {
  readonly turn: number;
  /** What the browser has of it, if it goes on with that. */
  readonly reply?: BrowserReply | undefined;
  /** The Thread as it was read for this request. Left out, the turn is new and has nothing to catch up on. */
  readonly stored?: Stored | undefined;
  /** A Run that this request has started, and the answers that it was given. */
  readonly running?: Running | undefined;
  readonly answers?: readonly Answer[];
}

/** How long to wait before reading a Thread that another Run holds, for the given try. */
export const pause = (tries: number): Promise<void> => sleep(Math.min(500, 10 * 2 ** tries));

function end(writer: Writer, status: ThreadStatus, code?: ErrorCode): void {
  if (status === 'failed') writer.end({ type: 'error', errorText: failureText(code) });
  else if (status === 'cancelled') writer.end({ type: 'abort' });
  else writer.end({ type: 'finish', finishReason: status === 'suspended' ? 'tool-calls' : 'stop' });
}

/** Sends one assistant message to one browser. */
class Reply {
  readonly connection: Connection;
  readonly #chat: Chat;
  readonly #subject: Subject;
  readonly #writer: Writer;

  constructor(chat: Chat, request: Request, subject: Subject) {
    this.connection = new Connection(request);
    this.#chat = chat;
    this.#subject = subject;
    this.#writer = new Writer(this.connection, subject.reply ?? replyId(subject.turn));
  }

  send(): Promise<void> {
    return this.#follow().catch((error) => {
      this.#writer.end({ type: 'error', errorText: refusalOf(error, this.#chat.endpoint.report).message });
    });
  }

  /**
   * Sends what the store has, and then what this process adds to it. A Run in another request or process is followed
   * through the store, and whatever it leaves unfinished is taken up here.
   */
  async #follow(): Promise<void> {
    const { turn, answers = [] } = this.#subject;
    let { stored, running } = this.#subject;
    const answered = new Set(answers.map(({ id }) => id));
    for (let tries = 0; ; tries++) {
      if (stored) await this.#catchUp(stored, (id) => answered.has(id));
      if (running) return this.#relay(running, stored?.turns[turn]);
      if (!stored || this.connection.closed || turn < stored.turns.length - 1) return end(this.#writer, 'completed');
      if (canGoOn(stored)) {
        running = await this.#chat.resume(stored).catch(unlessConflict);
        if (running) return this.#relay(running, stored.turns[turn]);
      } else if (stored.status !== 'running') return end(this.#writer, stored.status);
      await pause(tries);
      stored = await this.#chat.read();
    }
  }

  async #relay(running: Running, before: Turn | undefined): Promise<void> {
    const [chat, connection] = [this.#chat, this.connection];
    const { run, first } = running;
    const { onDisconnect = 'suspend', clientVersion } = chat.endpoint.options;
    connection.onDisconnect = () => {
      if (onDisconnect === 'continue') return;
      running.abandoned = true;
      run.send({ type: onDisconnect });
    };
    if (connection.closed) connection.onDisconnect();

    const relay = new Relay(this.#writer, {
      canReset: clientVersion === 7,
      earlier: before ? callsOf([before]) : [],
      canAnswer: (pending) => chat.canAnswer(pending),
    });
    await relay.take(first);
    for await (const event of run) {
      const waiting = relay.take(event);
      if (waiting) await waiting;
    }
    const { status, state, error } = await run.result;
    if (status === 'failed') chat.endpoint.report(error);
    // This hands over the client calls, and ends the calls that have no event, such as the output tool's.
    const thread = new Thread(state.threadId, state);
    await this.#catchUp({ thread, turns: turnsOf(thread) }, () => state.unsaved !== undefined);
    end(this.#writer, status, error?.code);
  }

  /** `isHeldBack` names the waits that the browser is not to be asked about. One that has gone is offered nothing. */
  async #catchUp({ thread, turns }: Omit<Stored, 'status'>, isHeldBack: (id: string) => boolean): Promise<void> {
    const turn = turns[this.#subject.turn];
    const offer: Offer = async (pending) =>
      isHeldBack(pending.id) || this.connection.closed ? undefined : this.#chat.offer(thread, pending);
    if (turn) this.#writer.catchUp(await stepsOf(turn, offer));
  }
}

export function streamReply(chat: Chat, request: Request, subject: Subject): Response {
  const reply = new Reply(chat, request, subject);
  const work = reply.send();
  chat.endpoint.options.waitUntil?.(work);
  return reply.connection.response;
}
