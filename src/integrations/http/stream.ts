import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../../../machines/domain.ts';
import type { ErrorCode } from '../../base/errors.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { recordAt } from '../../thread/thread.ts';
import type { BrowserReply } from './body.ts';
import { type Chat, canGoOn, type Running, type Stored } from './chat.ts';
import { Connection } from './connection.ts';
import { failureText, refusalOf, unlessConflict } from './refusal.ts';
import { Relay } from './relay.ts';
import { turnsOf } from './turns.ts';
import { replyId } from './view.ts';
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

async function relay(
  chat: Chat,
  { turn, stored, running }: Subject & { running: Running },
  writer: Writer,
  connection: Connection,
): Promise<void> {
  const { run, first } = running;
  const { onDisconnect = 'suspend', clientVersion } = chat.endpoint.options;
  connection.onDisconnect = () => {
    if (onDisconnect === 'continue') return;
    running.abandoned = true;
    run.send({ type: onDisconnect });
  };
  if (connection.closed) connection.onDisconnect();

  const open = stored?.thread.openPlaces().map(recordAt) ?? [];
  const events = new Relay(writer, {
    canReset: clientVersion === 7,
    forProvider: new Set(open.filter(({ approvalId }) => approvalId !== undefined).map(({ id }) => id)),
    canAnswer: (pending) => chat.canAnswer(pending),
  });
  await events.take(first);
  for await (const event of run) {
    const waiting = events.take(event);
    if (waiting) await waiting;
  }
  const { status, state, pending, error } = await run.result;
  if (status === 'failed') chat.endpoint.report(error);
  // Some calls end without an event: the output tool's, and those that a provider answers in a later Run.
  writer.catchUp((await chat.view(state, pending)).steps(turn));
  end(writer, status, error?.code);
}

/**
 * Sends what the store has, and then what this process adds to it. A Run in another request or process is followed
 * through the store, and whatever it leaves unfinished is taken up here.
 */
async function follow(chat: Chat, subject: Subject, writer: Writer, connection: Connection): Promise<void> {
  const { turn, answers } = subject;
  const answered = new Set(answers?.map(({ id }) => id));
  let { stored, running } = subject;
  for (let tries = 0; ; tries++) {
    if (stored) {
      const waiting = stored.thread.pending().filter(({ id }) => !answered.has(id));
      writer.catchUp((await chat.view(stored.thread.export(), waiting)).steps(turn));
    }
    if (running) return relay(chat, { turn, stored, running }, writer, connection);
    if (!stored || connection.closed || turn < turnsOf(stored.thread.root).length - 1) return end(writer, 'completed');
    if (canGoOn(stored)) {
      running = await chat.start({ revision: stored.thread.revision }).catch(unlessConflict);
      if (running) continue;
    } else if (stored.status !== 'running') return end(writer, stored.status);
    await pause(tries);
    stored = await chat.read();
  }
}

export function streamReply(chat: Chat, request: Request, subject: Subject): Response {
  const connection = new Connection(request);
  const writer = new Writer(connection, subject.reply ?? replyId(subject.turn));
  const work = follow(chat, subject, writer, connection).catch((error) => {
    const { status, message } = refusalOf(error);
    if (status === 500) chat.endpoint.report(error);
    writer.end({ type: 'error', errorText: message });
  });
  chat.endpoint.options.waitUntil?.(work);
  return connection.response;
}
