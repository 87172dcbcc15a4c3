import type { Answer } from '../../../machines/domain.ts';
import { answerIn, type BrowserReply, type Submission, type UserMessage } from './body.ts';
import type { Chat, Stored } from './chat.ts';
import { busy, codeOf, Refusal, unlessConflict } from './refusal.ts';
import { pause, type Subject } from './stream.ts';
import { callsOf, promptIdOf, replyId } from './turns.ts';

/** About three seconds: enough for a Run whose browser has just left to wind down. */
const TRIES_WHILE_BUSY = 10;

/** Repeats `attempt`, which reads the Thread and acts on it, while some other Run has the Thread or gets in between. */
async function whenFree<Value>(attempt: () => Promise<Value | undefined>): Promise<Value> {
  for (let tries = 0; tries < TRIES_WHILE_BUSY; tries++) {
    const value = await attempt().catch(unlessConflict);
    if (value !== undefined) return value;
    await pause(tries);
  }
  throw busy();
}

/** The browser resends every answer that it ever gave. Only those to calls that wait now are taken. */
async function answersIn(chat: Chat, { turns }: Stored, reply: BrowserReply | undefined) {
  const [allowed, forbidden]: [Answer[], Answer[]] = [[], []];
  const sent = new Map(reply?.calls.map((call) => [call.toolCallId, call]));
  for (const { toolCallId, pending } of callsOf(turns)) {
    const call = sent.get(toolCallId);
    const answer = call && pending && answerIn(call, pending, chat.caller.owner);
    if (answer) ((await chat.canAnswer(pending)) ? allowed : forbidden).push(answer);
  }
  return { allowed, forbidden };
}

const BAD_ANSWER = ['invalid_answer', 'unknown_call'];

async function newTurn(
  chat: Chat,
  stored: Stored | undefined,
  user: UserMessage,
  reply?: BrowserReply,
): Promise<Subject | undefined> {
  if (stored?.status === 'running') {
    // The user stopped a reply and has moved on. A call that is under way is left to finish.
    const { abandoned, run } = chat.running ?? {};
    if (abandoned && run && !run.actor.getSnapshot().matches('dispatching')) run.send({ type: 'cancel' });
    return undefined;
  }
  const answers = stored ? (await answersIn(chat, stored, reply)).allowed : [];
  // A bad answer stays in the browser's history, and must not block every later message. The prompt closes its call.
  return chat.prompt(user, answers).catch((error) => {
    if (answers.length > 0 && BAD_ANSWER.includes(codeOf(error))) return chat.prompt(user);
    throw error;
  });
}

/** A message that the Thread has already: a retry, or `regenerate`. What was done is shown again, not done again. */
async function repeatedTurn(chat: Chat, stored: Stored, turn: number, regenerate: boolean): Promise<Subject> {
  if (turn < stored.turns.length - 1) {
    throw new Refusal(409, 'conflict', 'The chat has gone on since that message, and cannot be rewound. Reload it.');
  }
  const isUnfinished = stored.status === 'failed' || (stored.status === 'cancelled' && regenerate);
  return { turn, stored, running: isUnfinished ? await chat.resume(stored) : undefined };
}

async function continuedTurn(chat: Chat, stored: Stored, reply: BrowserReply): Promise<Subject | undefined> {
  const { turns } = stored;
  const named = turns.findIndex((_, turn) => replyId(turn) === reply.id);
  const turn = named < 0 ? turns.length - 1 : named;
  const { allowed: answers, forbidden } = await answersIn(chat, stored, reply);
  if (forbidden.length > 0) {
    throw new Refusal(403, 'forbidden', 'You may not approve or deny this call. It waits for someone who may.');
  }
  if (answers.length === 0) return { turn, reply, stored };
  return stored.status === 'running'
    ? undefined
    : { turn, reply, stored, answers, running: await chat.resume(stored, answers) };
}

/** Decides what a POST asks for, and starts a Run if it brings anything new. */
export async function submit(chat: Chat, { user, reply, regenerate }: Submission): Promise<Subject> {
  // For a new message that can hold no answer, the Run's own read of the Thread is enough.
  const started = user && !reply?.calls.length ? await chat.prompt(user).catch(unlessConflict) : undefined;
  if (started) return started;

  return whenFree(async () => {
    const stored = await chat.read();
    if (user) {
      const promptId = promptIdOf(user);
      const turn = stored?.turns.findIndex(({ message }) => message?.promptId === promptId) ?? -1;
      return stored && turn >= 0 ? repeatedTurn(chat, stored, turn, regenerate) : newTurn(chat, stored, user, reply);
    }
    if (stored && reply) return continuedTurn(chat, stored, reply);
    throw new Refusal(404, 'not_found', 'There is no such chat. Start it with a user message.');
  });
}

/** Ends the current turn for good, so that no later connection takes it up. */
export async function stop(chat: Chat): Promise<void> {
  await whenFree(async () => {
    const run = chat.running?.run;
    run?.send({ type: 'cancel' });
    await run?.result;
    if (await chat.read()) await chat.endpoint.agent.cancel(chat.threadId, { owner: chat.caller.owner });
    return true;
  });
}
