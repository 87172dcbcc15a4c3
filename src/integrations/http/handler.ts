// What every protocol's handler does: it checks its options, authorizes a request, routes it, and words its errors.
import { settle } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Agent } from '../../define/agent.ts';
import { ID, parse } from './body.ts';
import { Chat, type Endpoint } from './chat.ts';
import { type HandlerOptions, OPTIONS_SHAPE } from './options.ts';
import { malformed, Refusal, refusalOf } from './refusal.ts';
import { stop } from './submit.ts';

export type ChatHandler = (request: Request) => Promise<Response>;

type Route = (chat: Chat, request: Request) => Promise<Response>;

export interface Protocol {
  /** The function that makes its handlers. */
  readonly name: string;
  /** The options that only it has. */
  readonly shape?: Shape;
  /** Any POST that is not among `routes`. Its body names the chat. */
  post(request: Request, chatOf: (chatId: string) => Chat): Promise<Response>;
  /** By the method and the last segment of the path, which follows the chat id. */
  readonly routes?: Readonly<Record<string, Route>>;
}

export const NO_STORE = { 'cache-control': 'no-store' };
export const noContent = (): Response => new Response(null, { status: 204, headers: NO_STORE });

const stopRoute: Route = (chat) => stop(chat).then(noContent);

function chatIdIn(segment: string): string {
  try {
    return parse(ID, decodeURIComponent(segment), 'The chat id');
  } catch (error) {
    throw error instanceof URIError ? malformed('The chat id in the path is not percent-encoded UTF-8.') : error;
  }
}

const ignore = (): void => {};

function endpointOf({ name, shape }: Protocol, agent: Agent<unknown>, options: HandlerOptions): Endpoint {
  if (typeof agent?.with !== 'function') {
    throw new RunchartError('invalid_definition', `${name}() takes an agent from createAgent(), and then options.`);
  }
  checkOptions('invalid_definition', `${name}()`, options ?? {}, { ...OPTIONS_SHAPE, ...shape }, ['authorize']);
  const { store } = agent.config;
  if (store === undefined) {
    throw new RunchartError(
      'store_required',
      `${name}() needs an agent with a store, because it trusts no history from a browser. For a demo, use memoryStore().`,
    );
  }
  const { onError = console.error } = options;
  return { agent, store, options, running: new Map(), report: (error) => settle(() => onError(error), ignore, ignore) };
}

export function createHandler(protocol: Protocol, agent: Agent<unknown>, options: HandlerOptions): ChatHandler {
  const endpoint = endpointOf(protocol, agent, options);
  const routes: Record<string, Route> = { ...protocol.routes, 'DELETE stream': stopRoute };

  async function route(request: Request): Promise<Response> {
    const caller = await options.authorize(request);
    if (!caller) throw new Refusal(401, 'forbidden', 'The request is not authorized.');
    const { owner, by } = caller;
    const shape = { owner: is.name, by: is.name };
    checkOptions('invalid_input', `${protocol.name}().authorize()`, { owner, by }, shape, ['owner']);
    const chatOf = (chatId: string): Chat => new Chat(endpoint, caller, chatId);

    const [chatId = '', resource] = new URL(request.url).pathname.split('/').slice(-2);
    const respond = routes[`${request.method} ${resource}`];
    if (respond) return respond(chatOf(chatIdIn(chatId)), request);
    if (request.method === 'POST') return protocol.post(request, chatOf);
    const known = ['POST', ...Object.keys(routes).map((key) => key.replace(' ', ' <chat id>/'))];
    throw new Refusal(404, 'not_found', `There is no such route. The routes are: ${known.join(', ')}.`);
  }

  return (request) => route(request).catch((error) => refusalOf(error, endpoint.report).toResponse());
}
