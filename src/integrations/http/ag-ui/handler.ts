import type { Agent } from '../../../define/agent.ts';
import type { Chat } from '../chat.ts';
import { Connection } from '../connection.ts';
import { type ChatHandler, createHandler, type Protocol } from '../handler.ts';
import type { Caller, HandlerOptions } from '../options.ts';
import { codeOf, Refusal, refusalOf } from '../refusal.ts';
import { latestIn, type Subject, streamTurn } from '../stream.ts';
import { submit } from '../submit.ts';
import { messageIdsOf } from '../turns.ts';
import { type RunInput, readRunInput } from './body.ts';
import { submissionOf } from './interrupts.ts';
import { AgUiWriter, failRun, startRun } from './writer.ts';

function asJsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function subjectFor(input: RunInput, chat: Chat): Promise<Subject> {
  // An input that brings nothing asks how the thread stands, and there need not be one yet.
  if (input.messageIds.length === 0 && input.resume.size === 0) return chat.read().then(latestIn);
  // Only the tool's output schema can tell whether the text `5` is a number, or what someone typed.
  return submit(chat, submissionOf(input, chat, asJsonOrText)).catch((error) => {
    if (codeOf(error) !== 'invalid_answer') throw error;
    return submit(chat, submissionOf(input, chat, String));
  });
}

/** What is wrong with a message itself, and would be each time that it is sent. */
const FOR_GOOD = ['invalid_input', 'prompt_refused', 'unsupported_input', 'state_limit'];

/** A client still shows a message that came while the thread was busy, so it goes in with the next. */
async function withUnsent(input: RunInput, chat: Chat): Promise<Subject> {
  const { user, earlier } = input;
  if (!user || earlier.length === 0) return subjectFor(input, chat);
  const known = new Set(messageIdsOf((await chat.read())?.turns ?? []));
  const unsent = earlier.slice(earlier.findLastIndex(({ id }) => known.has(id)) + 1);
  if (unsent.length === 0) return subjectFor(input, chat);
  try {
    const all = [...unsent.map(({ read }) => read()), user];
    const [prompt, content] = [all.flatMap((each) => each.prompt), all.flatMap((each) => each.content)];
    return await subjectFor({ ...input, user: { id: user.id, prompt, content } }, chat);
  } catch (error) {
    if (!FOR_GOOD.includes(error instanceof Refusal ? error.code : codeOf(error))) throw error;
    return subjectFor(input, chat);
  }
}

const AG_UI: Protocol = {
  name: 'agUiHandler',
  async post(request, chatOf) {
    const input = await readRunInput(request);
    const chat = chatOf(input.threadId);
    const subject = await withUnsent(input, chat).catch((error) => refusalOf(error, chat.endpoint.report));
    const connection = new Connection(request);
    startRun(connection, input);
    if (!(subject instanceof Refusal))
      return streamTurn(chat, connection, new AgUiWriter(chat, connection, subject, input), subject);
    // The protocol has a well-formed input refused by an event, and not by a status.
    failRun(connection, subject);
    return connection.response;
  },
};

/**
 * Serves an agent over AG-UI 1.0, to `HttpAgent` and whatever is built on it. A call that waits for approval is an
 * interrupt, and a client tool's call is left for the browser to answer with a tool message.
 *
 * @example
 * const agUi = agUiHandler(agent, {
 *   async authorize(request) {
 *     const session = await sessionOf(request.headers);
 *     return session && { owner: session.userId };
 *   },
 *   canAnswer: (pending) => pending.tool === 'cancel_order',
 * });
 * app.all('/api/ag-ui/*', (c) => agUi(c.req.raw));
 */
export const agUiHandler = <Known extends Caller>(agent: Agent<unknown>, options: HandlerOptions<Known>): ChatHandler =>
  createHandler(AG_UI, agent, options);
