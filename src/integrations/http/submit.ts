import type { Answer } from '../../../machines/domain.ts';
import type { Chat, Stored } from './chat.ts';
import { busy, codeOf, Refusal, unlessConflict } from './refusal.ts';
import { hasFailed, latestIn, pause, type Subject, subjectOf } from './stream.ts';
import { promptIdOf, replyId, type Turn, type UserMessage, type WaitingCall, waitingIn } from './turns.ts';

/** The little that is taken from a request: a new message, answers, or both. */
export interface Submission {
  readonly user?: UserMessage | undefined;
  /** A person has asked for the reply to `user` again. */
  readonly regenerate?: boolean;
  /** The protocol has no edits and no `regenerate`: sending the same again asks a turn that failed to go on. */
  readonly retries?: boolean;
  /** The assistant message that the browser goes on with, which need not be the last. */
  readonly replyId?: string | undefined;
  /** A browser resends every answer that it ever gave, so it is asked only about the calls that wait now. */
  answerTo(call: WaitingCall): Answer | undefined;
  /** Throws a `Refusal` if the protocol does not allow this request in this chat. */
  check?(turns: readonly Turn[], isNewMessage: boolean): Promise<void>;
}

/** About three seconds: enough for a Run whose browser has just left to wind down. */
const TRIES_WHILE_BUSY = 10;

/** Repeats `attempt`, which reads the Thread and acts on it, while some other Run has the Thread or gets in between. */
async function whenFree<Value>(attempt: () => Promise<Value | undefined>): Promise<Value> {
  for (let tries = 0; tries < TRIES_WHILE_BUSY; tries++) {
    // A call that waited a moment ago and is now unknown has been answered elsewhere, which the next read shows.
    const value = await attempt().catch((error) =>
      tries === 0 && codeOf(error) === 'unknown_call' ? undefined : unlessConflict(error),
    );
    if (value !== undefined) return value;
    await pause(tries, 500);
  }
  throw busy();
}

async function answersIn(chat: Chat, turns: readonly Turn[], { answerTo }: Submission) {
  const [allowed, forbidden]: [Answer[], Answer[]] = [[], []];
  for (const call of waitingIn(turns)) {
    const answer = answerTo(call);
    // An approval that has been counted may be sent again.
    if (!answer || (answer.type === 'approve' && chat.hasApproved(call))) continue;
    const may = (await chat.canAnswer(call)) && (!('remember' in answer) || (await chat.canRemember(call)));
    (may ? allowed : forbidden).push({ ...answer, by: chat.by });
  }
  return { allowed, forbidden };
}

async function allowedAnswers(chat: Chat, { turns }: Stored, submission: Submission): Promise<Answer[]> {
  const { allowed, forbidden } = await answersIn(chat, turns, submission);
  if (forbidden.length === 0) return allowed;
  throw new Refusal(
    403,
    'forbidden',
    'remember' in (forbidden[0] as Answer)
      ? 'You may not approve this call for good. It still waits.'
      : 'You may not approve or deny this call. It waits for someone who may.',
  );
}

const BAD_ANSWER = ['invalid_answer', 'unknown_call'];

async function newTurn(chat: Chat, stored: Stored | undefined, user: UserMessage, submission: Submission) {
  if (stored?.status === 'running') {
    // The user stopped a reply and has moved on. A call that is under way is left to finish.
    const { abandoned, run } = chat.running ?? {};
    if (abandoned && run && !run.actor.getSnapshot().matches('dispatching')) run.send({ type: 'cancel' });
    return undefined;
  }
  const answers = stored ? (await answersIn(chat, stored.turns, submission)).allowed : [];
  // A bad answer stays in the browser's history, and must not block every later message. The prompt closes its call.
  const running = await chat.prompt(stored, user, answers).catch((error) => {
    if (answers.length > 0 && BAD_ANSWER.includes(codeOf(error))) return chat.prompt(stored, user);
    throw error;
  });
  return subjectOf(running);
}

/** The turn that began with this message. */
function turnOf(user: UserMessage, turns: readonly Turn[], { regenerate, retries }: Submission): number {
  const promptId = promptIdOf(user);
  // A request for another try is no edit, although its message may by now be what `preparePrompt` made of it.
  return turns.findLastIndex(({ message }) =>
    regenerate || retries ? message?.id === user.id : message?.promptId === promptId,
  );
}

/** A message that the Thread has already: a retry, or `regenerate`. What was done is shown again, not done again. */
async function repeatedTurn(chat: Chat, stored: Stored, turn: number, regenerate = false): Promise<Subject> {
  if (turn < stored.turns.length - 1) {
    throw new Refusal(409, 'conflict', 'The chat has gone on since that message, and cannot be rewound. Reload it.');
  }
  const isUnfinished = hasFailed(stored.status) || (stored.status === 'cancelled' && regenerate);
  return isUnfinished ? subjectOf(await chat.resume(stored, true)) : { ...latestIn(stored), isAsked: regenerate };
}

async function continuedTurn(chat: Chat, stored: Stored, submission: Submission): Promise<Subject> {
  const answers = await allowedAnswers(chat, stored, submission);
  if (answers.length === 0 && !(submission.retries && hasFailed(stored.status))) {
    const named = stored.turns.findIndex((_, turn) => replyId(turn) === submission.replyId);
    return named < 0 ? latestIn(stored) : { ...latestIn(stored), turn: named };
  }
  if (stored.status !== 'running') return subjectOf(await chat.resume(stored, true, answers));
  await chat.answer(answers);
  return latestIn(await chat.read());
}

const noSuchChat = (): Refusal => new Refusal(404, 'not_found', 'There is no such chat. Start it with a user message.');

/** Decides what a request asks for, and starts a Run if it brings anything new. */
export const submit = (chat: Chat, submission: Submission): Promise<Subject> =>
  whenFree(async () => {
    const { user, regenerate } = submission;
    const stored = await chat.read();
    const turn = user && stored ? turnOf(user, stored.turns, submission) : -1;
    await submission.check?.(stored?.turns ?? [], user !== undefined && turn < 0);
    if (user)
      return stored && turn >= 0
        ? repeatedTurn(chat, stored, turn, regenerate)
        : newTurn(chat, stored, user, submission);
    if (stored) return continuedTurn(chat, stored, submission);
    throw noSuchChat();
  });

/** Saves a request's answers, and starts no Run. */
export async function saveAnswers(chat: Chat, submission: Submission): Promise<void> {
  await whenFree(async () => {
    const stored = await chat.read();
    if (!stored) throw noSuchChat();
    const answers = await allowedAnswers(chat, stored, submission);
    if (answers.length > 0) await chat.answer(answers);
    return true;
  });
}

/** Ends the current turn for good, in whichever process has it, so that no later connection takes it up. */
export async function stop(chat: Chat): Promise<void> {
  const { owner, bindings } = chat.caller;
  await whenFree(async () => {
    if (await chat.read()) await chat.endpoint.agent.cancel(chat.threadId, { owner, bindings });
    return true;
  });
}
