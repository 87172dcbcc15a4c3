import { AbstractChat, type ChatInit, type ChatState, DefaultChatTransport, isToolUIPart, type UIMessage } from 'ai';
import { type AgentConfig, capability, clientTool, createAgent, memoryStore, type Tool, tool } from 'runchart';
import { type ChatHandler, type ChatOptions, chatHandler, chatThreadId } from 'runchart/http';
import { functionModel, type Reply } from 'runchart/testing';
import { vi } from 'vitest';
import { z } from 'zod';

export const API = 'http://shop.test/api/chat';

export const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

export function gate() {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

type Line = Reply | (() => Reply | AsyncIterable<Reply>);

interface Setting extends Partial<ChatOptions> {
  readonly tools?: readonly Tool[];
  readonly config?: Partial<AgentConfig>;
}

export const calling = (tool: string, args: object = {}): Reply => ({ calls: [{ tool, args }] });

/** A handler whose model says `lines` in order, one for each request. The owner is the `user` header. */
export function shop(lines: readonly Line[], { tools = [], config, ...options }: Setting = {}) {
  const executed: string[] = [];
  const errors: unknown[] = [];
  const hold = { until: Promise.resolve() };
  const acting = (name: string, permission: 'allow' | 'ask') =>
    tool({
      name,
      description: name,
      input: z.object({ amount: z.number().optional() }),
      permission,
      async execute({ amount }) {
        executed.push(`${name} ${amount}`);
        await hold.until;
        return { done: amount };
      },
    });
  const locate = clientTool({ name: 'locate', description: 'Where', input: z.object({}), output: z.string() });
  const model = functionModel(() => {
    const line = lines[model.requests.length - 1] ?? 'There are no more lines.';
    return typeof line === 'function' ? line() : line;
  });
  const store = config?.store ?? memoryStore();
  const agent = createAgent({
    model,
    store,
    recovery: { baseDelayMs: 0 },
    capabilities: [
      capability({ id: 'shop', tools: [acting('pay', 'allow'), acting('refund', 'ask'), locate, ...tools] }),
    ],
    ...config,
  });
  const serve = (protocol = chatHandler): ChatHandler =>
    protocol(agent, {
      authorize: ({ headers }) => (headers.has('user') ? { owner: headers.get('user') as string } : undefined),
      onError: (error) => errors.push(error),
      ...options,
    });
  const handler = serve();
  const threadId = chatThreadId('ann', 'chat');
  return { agent, model, store, handler, serve, executed, errors, hold, threadId, stored: () => store.get(threadId) };
}

export const request = (path: string, init: RequestInit = {}, user = 'ann'): Request =>
  new Request(API + path, { ...init, headers: { user, ...init.headers } });

export const post = (body: unknown, user?: string): Request =>
  request('', { method: 'POST', body: JSON.stringify(body) }, user);

export const saying = (text: string, id = 'm1', chatId = 'chat') => ({
  id: chatId,
  messages: [{ id, role: 'user', parts: [{ type: 'text', text }] }],
});

export const history = async (handler: ChatHandler, user?: string): Promise<UIMessage[]> =>
  (await handler(request('/chat/messages', {}, user))).json() as Promise<UIMessage[]>;

export const plainState = (messages: UIMessage[] = []): ChatState<UIMessage> => ({
  status: 'ready',
  error: undefined,
  messages,
  pushMessage(message) {
    this.messages = [...this.messages, structuredClone(message)];
  },
  popMessage() {
    this.messages = this.messages.slice(0, -1);
  },
  replaceMessage(index, message) {
    this.messages = this.messages.with(index, structuredClone(message));
  },
  snapshot: structuredClone,
});

/** The client that `useChat` wraps, with its state in a plain object and the handler as its `fetch`. */
export class Browser extends AbstractChat<UIMessage> {
  readonly traffic: { readonly method: string; readonly text: Promise<string> }[];

  constructor(handler: ChatHandler, { messages = [], ...init }: ChatInit<UIMessage> = {}, user = 'ann') {
    const traffic: Browser['traffic'] = [];
    const fetch: typeof globalThis.fetch = async (url, init) => {
      if (traffic.length > 20) throw new Error('The client sends without end.');
      const response = await handler(new Request(url, init));
      traffic.push({ method: init?.method ?? 'GET', text: response.clone().text() });
      return response;
    };
    super({
      id: 'chat',
      transport: new DefaultChatTransport({ api: API, headers: { user }, fetch }),
      ...init,
      state: plainState(messages),
    });
    this.traffic = traffic;
  }

  get calls() {
    return this.messages.flatMap(({ parts }) => parts.filter(isToolUIPart));
  }

  get lines(): string[] {
    return linesOf(this.messages);
  }

  async received(): Promise<string> {
    return (await Promise.all(this.traffic.map(({ text }) => text))).join('');
  }

  answer(
    approved: boolean,
    call = this.calls.findLast(({ state }) => state === 'approval-requested'),
    reason?: string,
  ) {
    return this.addToolApprovalResponse({ id: call?.approval?.id as string, approved, reason });
  }
}

/** A page that has been opened anew. */
export async function reloaded(handler: ChatHandler, init?: ChatInit<UIMessage>): Promise<Browser> {
  return new Browser(handler, { ...init, messages: await history(handler) });
}

/** What a page would show, a part a line. */
export const linesOf = (messages: readonly UIMessage[]): string[] =>
  messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => {
      if (['step-start', 'data-output'].includes(part.type)) return [];
      if (part.type === 'text') return `${role}: ${part.text}`;
      if (part.type === 'reasoning') return `(${part.text})`;
      if (!isToolUIPart(part)) return part.type;
      const result = part.state === 'output-available' ? JSON.stringify(part.output) : part.errorText;
      return [part.type, part.state, result].filter(Boolean).join(' ');
    }),
  );

type Piece = object | (() => unknown);

/** A model that streams a provider's own parts, one list for each request. A function in a list is called and awaited. */
export function streaming(...replies: Piece[][]) {
  async function* parts(pieces: Piece[] = []) {
    for (const piece of pieces) {
      if (typeof piece === 'function') await piece();
      else yield piece;
    }
    yield { type: 'finish', finishReason: { unified: 'stop', raw: 'stop' }, usage: {} };
  }
  return {
    ...functionModel(() => ''),
    doStream: async () => ({ stream: ReadableStream.from(parts(replies.shift())) }),
  };
}

export const says = (delta: string) => ({ type: 'text-delta', id: 't', delta });

/** A call as it is streamed: the pieces of its arguments, between which may be functions, and then all of it. */
export const writes = (id: string, toolName: string, ...pieces: (string | (() => unknown))[]): Piece[] => [
  { type: 'tool-input-start', id, toolName },
  ...pieces.map((delta) => (typeof delta === 'string' ? { type: 'tool-input-delta', id, delta } : delta)),
  { type: 'tool-call', toolCallId: id, toolName, input: pieces.filter((each) => typeof each === 'string').join('') },
];

export const breaks = () => Promise.reject(Object.assign(new Error('overloaded'), { statusCode: 529 }));
