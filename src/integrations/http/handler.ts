import { hash } from 'node:crypto';
import { settle } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { checkOptions, is } from '../../base/options.ts';
import type { Agent } from '../../define/agent.ts';
import { readChatId, readSubmission } from './body.ts';
import { Chat, type Endpoint } from './chat.ts';
import { messagesOf } from './messages.ts';
import { type Caller, type ChatOptions, OPTIONS_SHAPE } from './options.ts';
import { malformed, Refusal, refusalOf } from './refusal.ts';
import { streamReply } from './stream.ts';
import { stop, submit } from './submit.ts';

export type ChatHandler = (request: Request) => Promise<Response>;

/**
 * The id of the Thread behind an owner's chat. The browser picks the chat id, so the owner is part of it, at a fixed
 * length: no choice of chat id names, or takes first, a Thread of anyone else.
 */
export function chatThreadId(owner: string, chatId: string): string {
  checkOptions('invalid_input', 'chat', { owner, chatId }, { owner: is.name, chatId: is.name }, ['owner', 'chatId']);
  return `chat:${hash('sha256', owner, 'base64url')}:${chatId}`;
}

const NO_STORE = { 'cache-control': 'no-store' };
const noContent = (): Response => new Response(null, { status: 204, headers: NO_STORE });

/** By the method and the last segment of the path, which follows the chat id. */
const ROUTES: Record<string, (chat: Chat, request: Request) => Promise<Response>> = {
  async 'GET messages'(chat) {
    const { turns = [] } = (await chat.read()) ?? {};
    const messages = await messagesOf(turns, (pending) => chat.canAnswer(pending));
    return Response.json(messages, { headers: NO_STORE });
  },
  // A finished reply is sent too: it may have finished after the browser read the messages.
  async 'GET stream'(chat, request) {
    const stored = await chat.read();
    return stored ? streamReply(chat, request, { turn: stored.turns.length - 1, stored }) : noContent();
  },
  async 'DELETE stream'(chat) {
    await stop(chat);
    return noContent();
  },
};

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw malformed('The chat id in the path is not percent-encoded UTF-8.');
  }
}

async function route(endpoint: Endpoint, request: Request): Promise<Response> {
  const caller = await endpoint.options.authorize(request);
  if (!caller) throw new Refusal(401, 'forbidden', 'The request is not authorized.');
  checkOptions('invalid_input', 'chatHandler().authorize()', { owner: caller.owner }, { owner: is.name }, ['owner']);
  const chatOf = (chatId: string): Chat => new Chat(endpoint, caller, chatThreadId(caller.owner, chatId));

  if (request.method === 'POST') {
    const submission = await readSubmission(request);
    const chat = chatOf(submission.chatId);
    return streamReply(chat, request, await submit(chat, submission));
  }
  const [chatId = '', resource] = new URL(request.url).pathname.split('/').slice(-2);
  const respond = ROUTES[`${request.method} ${resource}`];
  if (respond) return respond(chatOf(readChatId(decoded(chatId))), request);
  const routes = 'POST, GET <chat id>/messages, GET <chat id>/stream and DELETE <chat id>/stream';
  throw new Refusal(404, 'not_found', `There is no such route. The routes are: ${routes}.`);
}

const ignore = (): void => {};

/** Serves an agent to the AI SDK's `useChat`. Mount it on a path and on everything below that path. */
export function chatHandler<Known extends Caller>(agent: Agent<unknown>, options: ChatOptions<Known>): ChatHandler {
  if (typeof agent?.with !== 'function') {
    throw new RunchartError('invalid_definition', 'chatHandler() takes an agent from createAgent(), and then options.');
  }
  checkOptions('invalid_definition', 'chatHandler()', options ?? {}, OPTIONS_SHAPE, ['authorize']);
  const { store } = agent.config;
  if (store === undefined) {
    throw new RunchartError(
      'store_required',
      'chatHandler() needs an agent with a store, because it trusts no history from a browser. For a demo, use memoryStore().',
    );
  }
  const { onError = console.error } = options;
  const endpoint: Endpoint = {
    agent,
    store,
    options,
    running: new Map(),
    report: (error) => settle(() => onError(error), ignore, ignore),
  };
  return (request) => route(endpoint, request).catch((error) => refusalOf(error, endpoint.report).toResponse());
}
