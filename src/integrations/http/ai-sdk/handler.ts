import type { Agent } from '../../../define/agent.ts';
import type { Chat } from '../chat.ts';
import { Connection } from '../connection.ts';
import { type ChatHandler, createHandler, NO_STORE, noContent, type Protocol } from '../handler.ts';
import type { Caller, HandlerOptions } from '../options.ts';
import { latestIn, type Subject, streamTurn } from '../stream.ts';
import { saveAnswers, submit } from '../submit.ts';
import { type BrowserReply, readAnswers, readSubmission } from './body.ts';
import { changesSince } from './changes.ts';
import { messagesOf } from './messages.ts';
import { UiMessageWriter } from './writer.ts';

export interface ChatOptions<Known extends Caller = Caller> extends HandlerOptions<Known> {
  /**
   * Set 7 to have `useChat` itself take back the text of a request that is sent again, which needs `ai` 7.1.21 or later
   * in every browser. A page that uses `runchart/chat` needs no such thing.
   */
  readonly clientVersion?: 6 | 7 | undefined;
}

function stream(chat: Chat, request: Request, subject: Subject, reply?: BrowserReply): Response {
  const connection = new Connection(request, { 'x-vercel-ai-ui-message-stream': 'v1' });
  const canReset = (chat.endpoint.options as ChatOptions).clientVersion === 7;
  return streamTurn(chat, connection, new UiMessageWriter(chat, connection, subject, { reply, canReset }), subject);
}

const AI_SDK: Protocol = {
  name: 'chatHandler',
  shape: { clientVersion: (version) => (version === 6 || version === 7 ? undefined : '6 or 7') },
  async post(request, chatOf) {
    const submission = await readSubmission(request);
    const chat = chatOf(submission.chatId);
    return stream(chat, request, await submit(chat, submission), submission.reply);
  },
  routes: {
    async 'GET messages'(chat) {
      return Response.json(await messagesOf((await chat.read())?.turns ?? [], chat), { headers: NO_STORE });
    },
    async 'GET changes'(chat, request) {
      const changes = await changesSince(chat, new URL(request.url).searchParams.get('since') ?? '');
      return changes ? Response.json(changes, { headers: NO_STORE }) : noContent();
    },
    // A finished reply is sent too: it may have finished after the browser read the messages.
    async 'GET stream'(chat, request) {
      const stored = await chat.read();
      return stored ? stream(chat, request, latestIn(stored)) : noContent();
    },
    async 'POST answers'(chat, request) {
      await saveAnswers(chat, await readAnswers(request));
      return noContent();
    },
  },
};

/**
 * Serves an agent to the AI SDK's `useChat`. Mount it on a path and on everything below that path.
 *
 * @example
 * const chat = chatHandler(agent, {
 *   async authorize(request) {
 *     const session = await sessionOf(request.headers);
 *     return session && { owner: session.userId };
 *   },
 *   canAnswer: (pending) => pending.tool === 'cancel_order',
 * });
 * app.all('/api/chat/*', (c) => chat(c.req.raw));
 */
export const chatHandler = <Known extends Caller>(agent: Agent<unknown>, options: ChatOptions<Known>): ChatHandler =>
  createHandler(AI_SDK, agent, options);
