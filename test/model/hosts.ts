// A mock of each API that refuses what the real one refuses, in its words, and answers anything else from a script.
import { hash } from 'node:crypto';
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGateway } from '@ai-sdk/gateway';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createMistral } from '@ai-sdk/mistral';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Model } from 'runchart';
import { type Reply, serve, status, type Wire } from './server.ts';
import { anthropicReply, googleReply, responsesReply, responsesText } from './wire.ts';

/** One reply. A host that cannot think or search leaves that out. With no calls, it says `Done.` */
export interface Turn {
  readonly calls?: readonly (readonly [name: string, args: object])[];
  readonly thinks?: boolean;
  readonly searches?: boolean;
}

/** What a provider remembers from one request to the next. */
interface Memory {
  count: number;
  /** The ids and signatures that it has given out. */
  readonly issued: Set<string>;
}

interface Api {
  readonly modelId: string;
  model(settings: { baseURL: string; apiKey: string }, modelId: string): Model;
  check(body: Wire, memory: Memory): void;
  reply(turn: Required<Turn>, issue: (form: (count: number) => string) => string, body: Wire): Reply;
}

function must(holds: unknown, message: string, code = 400): void {
  if (!holds) throw Object.assign(new Error(message), { code });
}

const same = (a: unknown[], b: unknown[]) => JSON.stringify(a) === JSON.stringify(b);
const when = <Item>(condition: unknown, make: () => Item[]): Item[] => (condition ? make() : []);
const blocks = (message: Wire, key: string): Wire[] =>
  (message?.content ?? []).flatMap((block: Wire) => block[key] ?? []);
export const marksIn = (body: Wire): number =>
  JSON.stringify(body).match(/"cache(_control|Control|Point)"/g)?.length ?? 0;

function checkSchemas(schemas: Wire[]): void {
  for (const schema of schemas)
    must(
      !(schema.anyOf ?? schema.oneOf ?? schema.allOf),
      'input_schema does not support oneOf, allOf, or anyOf at the top level',
    );
}

function checkPairs(steps: { calls: string[]; results: string[] }[], legal: RegExp): void {
  const ids = steps.flatMap(({ calls }) => calls);
  for (const id of ids) must(legal.test(id), `Tool call id was ${id} but must match ${legal}`);
  must(new Set(ids).size === ids.length, 'Tool call ids must be unique');
  for (const [at, { results }] of [...steps, { results: [] }].entries())
    must(same(steps[at - 1]?.calls ?? [], results), 'Not the same number of function calls and responses');
}

function chatApi(
  modelId: string,
  model: Api['model'],
  legal: RegExp,
  idOf: (count: number, name: string) => string,
): Api {
  const isMistral = modelId.startsWith('mistral');
  return {
    modelId,
    model,
    check({ messages, tools = [] }) {
      const steps: { calls: string[]; results: string[] }[] = [];
      for (const [at, { role, tool_calls = [], tool_call_id, content }] of messages.entries()) {
        const followsTool = messages[at - 1]?.role === 'tool';
        must(!(isMistral && role === 'user' && followsTool), "Unexpected role 'user' after role 'tool'");
        must(!(isMistral && role === 'assistant' && Array.isArray(content)), 'Thinking chunks are not supported');
        if (role !== 'tool' || !followsTool) steps.push({ calls: tool_calls.map(({ id }: Wire) => id), results: [] });
        if (role === 'tool') steps.at(-1)?.results.push(tool_call_id);
      }
      checkPairs(steps, legal);
      checkSchemas(tools.map((tool: Wire) => tool.function.parameters));
    },
    reply({ calls, thinks }, issue) {
      const tool_calls = calls.map(([name, args]) => ({
        id: issue((count) => idOf(count, name)),
        type: 'function',
        function: { name, arguments: JSON.stringify(args) },
      }));
      const reasoning_content = thinks && modelId.startsWith('kimi') ? 'Hm.' : undefined;
      const message = { role: 'assistant', content: calls.length ? '' : 'Done.', tool_calls, reasoning_content };
      const choices = [{ index: 0, message, finish_reason: calls.length ? 'tool_calls' : 'stop' }];
      const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
      return status(200, { id: '1', object: 'chat.completion', choices, usage });
    },
  };
}

/** Claude's signature covers the instructions and the tools. */
const prefixOf = ({ system, tools }: Wire): string =>
  hash(
    'sha1',
    JSON.stringify([system, tools], (key, value) => (key === 'cache_control' ? undefined : value)),
  );

const apis = {
  anthropic: {
    modelId: 'claude-sonnet-4-5',
    model: (settings, modelId) => createAnthropic(settings)(modelId),
    check(body, { issued }) {
      const idsOf = ({ content }: Wire, type: string, key: string) =>
        content.filter((block: Wire) => block.type === type).map((block: Wire) => block[key]);
      checkPairs(
        body.messages.map((each: Wire) => ({
          calls: idsOf(each, 'tool_use', 'id'),
          results: idsOf(each, 'tool_result', 'tool_use_id'),
        })),
        /^[\w-]+$/,
      );
      checkSchemas((body.tools ?? []).flatMap((tool: Wire) => tool.input_schema ?? []));
      must(marksIn(body) <= 4, 'A maximum of 4 blocks with cache_control may be provided');
      const drops = body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block';
      for (const message of body.messages) must(message.content.length > 0, 'all messages must have non-empty content');
      for (const block of body.messages.flatMap(({ content }: Wire) => content)) {
        if (block.type === 'text') must(block.text.trim(), 'text content blocks must be non-empty');
        if (block.type === 'server_tool_use') must(issued.has(block.id), "String should match pattern '^srvtoolu_'");
        if (block.source?.url)
          must(
            !block.source.url.includes('expired'),
            'Unable to download the file. Please verify the URL and try again.',
          );
        if (block.type !== 'thinking') continue;
        must(issued.has(block.signature), 'Invalid `signature` in `thinking` block');
        must(
          drops || block.signature === prefixOf(body),
          'Invalid `signature` in `thinking` block. The block is bound to a different conversation.',
        );
      }
    },
    reply: ({ calls, thinks, searches }, issue, body) =>
      anthropicReply(
        calls.length ? 'tool_use' : 'end_turn',
        ...when(thinks, () => [{ type: 'thinking', thinking: 'Hm.', signature: issue(() => prefixOf(body)) }]),
        ...when<object>(searches, () => {
          const id = issue((count) => `srvtoolu_${count}`);
          const page = {
            type: 'web_search_result',
            url: 'https://example.com/',
            title: 'Fjords',
            encrypted_content: 'ZW5j',
          };
          return [
            { type: 'server_tool_use', id, name: 'web_search', input: { query: 'Oslo' } },
            { type: 'web_search_tool_result', tool_use_id: id, content: [page] },
          ];
        }),
        ...calls.map(([name, input]) => ({ type: 'tool_use', id: issue((count) => `toolu_${count}`), name, input })),
        ...when(!calls.length, () => [{ type: 'text', text: 'Done.' }]),
      ),
  },
  responses: {
    modelId: 'gpt-5.1',
    model: (settings, modelId) => createOpenAI(settings).responses(modelId),
    check({ input, tools = [] }, { issued }) {
      for (const { id } of input) must(id === undefined || issued.has(id), `Item with id '${id}' not found.`, 404);
      const idsOf = (type: string) =>
        input.filter((item: Wire) => item.type === type).map((item: Wire) => item.call_id);
      checkPairs(
        [
          { calls: idsOf('function_call'), results: [] },
          { calls: [], results: idsOf('function_call_output') },
        ],
        /^[\w-]{1,64}$/,
      );
      checkSchemas(tools.flatMap((tool: Wire) => tool.parameters ?? []));
      for (const { image_url: url } of input.flatMap(({ content }: Wire) => content ?? []))
        must(!url?.includes('expired'), `Error while downloading ${url}.`);
      for (const { strict, parameters } of tools) {
        if (!strict) continue;
        must(
          parameters.additionalProperties === false,
          "Invalid schema: 'additionalProperties' is required to be false",
        );
        must(
          same(parameters.required, Object.keys(parameters.properties)),
          "Invalid schema: 'required' must include every key",
        );
      }
    },
    reply: ({ calls, thinks, searches }, issue) =>
      responsesReply([
        ...when(thinks, () => [{ type: 'reasoning', id: issue((count) => `rs_${count}`), summary: [] }]),
        ...when(searches, () => [
          {
            type: 'web_search_call',
            id: issue((count) => `ws_${count}`),
            status: 'completed',
            action: { type: 'search', query: 'Oslo' },
          },
        ]),
        ...calls.map(([name, args]) => {
          const id = issue((count) => `fc_${count}`);
          return {
            type: 'function_call',
            id,
            call_id: `call_${id.padEnd(50, 'x')}`,
            name,
            arguments: JSON.stringify(args),
            status: 'completed',
          };
        }),
        ...when(!calls.length, () => [{ ...responsesText('Done.'), id: issue((count) => `msg_${count}`) }]),
      ]),
  },
  google: {
    modelId: 'gemini-3-pro-preview',
    model: (settings, modelId) => createGoogleGenerativeAI(settings)(modelId),
    check({ contents }, { issued }) {
      const idsOf = ({ parts }: Wire, key: string) => parts.flatMap((part: Wire) => part[key]?.id ?? []);
      checkPairs(
        contents.map((each: Wire) => ({
          calls: idsOf(each, 'functionCall'),
          results: idsOf(each, 'functionResponse'),
        })),
        /./,
      );
      for (const { parts } of contents) {
        must(parts.length > 0, 'contents.parts must not be empty');
        const call = parts.find((part: Wire) => part.functionCall);
        const signature = call?.thoughtSignature;
        must(
          !call || issued.has(signature) || signature === 'skip_thought_signature_validator',
          'Function call is missing a thought_signature',
        );
      }
    },
    reply({ calls, thinks, searches }, issue) {
      const parts = [
        ...when(thinks, () => [{ text: 'Hm.', thought: true, thoughtSignature: issue((count) => `thought${count}`) }]),
        ...when<object>(searches, () => [
          { executableCode: { language: 'PYTHON', code: 'print(1)' } },
          { codeExecutionResult: { outcome: 'OUTCOME_OK', output: '1' } },
        ]),
        ...calls.map(([name, args]) => ({
          functionCall: { name, args },
          thoughtSignature: issue((count) => `call${count}`),
        })),
        ...when(!calls.length, () => [{ text: 'Done.' }]),
      ];
      return googleReply({ candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] });
    },
  },
  bedrock: {
    modelId: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    model: (settings, modelId) => createAmazonBedrock({ ...settings, region: 'us-east-1' })(modelId),
    check(body, { issued }) {
      const idsOf = (message: Wire, key: string) => blocks(message, key).map(({ toolUseId }) => toolUseId);
      checkPairs(
        body.messages.map((each: Wire) => ({ calls: idsOf(each, 'toolUse'), results: idsOf(each, 'toolResult') })),
        /^[\w-]{1,64}$/,
      );
      checkSchemas((body.toolConfig?.tools ?? []).map((tool: Wire) => tool.toolSpec.inputSchema.json));
      must(marksIn(body) <= 4, 'A maximum of 4 blocks with cache_control may be provided');
      for (const [at, message] of body.messages.entries()) {
        must(
          message.role === (at % 2 ? 'assistant' : 'user'),
          'A conversation must alternate between user and assistant roles',
        );
        for (const { reasoningText } of blocks(message, 'reasoningContent'))
          must(issued.has(reasoningText.signature), 'Invalid `signature` in `thinking` block');
      }
    },
    reply({ calls, thinks }, issue) {
      const content = [
        ...when(thinks, () => [
          { reasoningContent: { reasoningText: { text: 'Hm.', signature: issue((count) => `bedrock${count}`) } } },
        ]),
        ...calls.map(([name, input]) => ({
          toolUse: { toolUseId: issue((count) => `tooluse_${count}`), name, input },
        })),
        ...when(!calls.length, () => [{ text: 'Done.' }]),
      ];
      const usage = { inputTokens: 10, outputTokens: 5, totalTokens: 15 };
      return status(200, {
        output: { message: { role: 'assistant', content } },
        stopReason: calls.length ? 'tool_use' : 'end_turn',
        usage,
      });
    },
  },
  gateway: {
    modelId: 'anthropic/claude-sonnet-4.5',
    model: (settings, modelId) => createGateway(settings)(modelId),
    check(body) {
      const idsOf = ({ content }: Wire, type: string) =>
        [content]
          .flat()
          .filter((part: Wire) => part.type === type && !part.toolCallId.startsWith('srvtoolu_'))
          .map((part: Wire) => part.toolCallId);
      checkPairs(
        body.prompt.map((each: Wire) => ({ calls: idsOf(each, 'tool-call'), results: idsOf(each, 'tool-result') })),
        /^[\w-]+$/,
      );
      checkSchemas((body.tools ?? []).flatMap((tool: Wire) => tool.inputSchema ?? []));
      must(marksIn(body) <= 4, 'A maximum of 4 blocks with cache_control may be provided');
    },
    reply({ calls }, issue) {
      const content = calls.map(([toolName, args]) => {
        const toolCallId = issue((count) => `toolu_gw${count}`);
        const providerMetadata = { anthropic: { caller: { type: 'direct' } } };
        return { type: 'tool-call', toolCallId, toolName, input: JSON.stringify(args), providerMetadata };
      });
      return status(200, {
        content: calls.length ? content : [{ type: 'text', text: 'Done.' }],
        finishReason: { unified: calls.length ? 'tool-calls' : 'stop' },
        usage: { inputTokens: { total: 10 }, outputTokens: { total: 5 } },
      });
    },
  },
  chat: chatApi(
    'gpt-4.1',
    (settings, modelId) => createOpenAI(settings).chat(modelId),
    /^[\w-]{1,40}$/,
    (count) => `call_${count}`,
  ),
  mistral: chatApi(
    'mistral-large-latest',
    (settings, modelId) => createMistral(settings)(modelId),
    /^[a-zA-Z0-9]{9}$/,
    (count) => String(count).padStart(9, 'm'),
  ),
  kimi: chatApi(
    'kimi-k2-thinking',
    (settings, modelId) => createOpenAICompatible({ name: 'moonshot', ...settings })(modelId),
    /^functions\.\w+:\d+$/,
    (count, name) => `functions.${name}:${count}`,
  ),
} satisfies Record<string, Api>;

export type HostName = keyof typeof apis;
export const hostNames = Object.keys(apis) as HostName[];

/** Serves one API until the test ends. Push to `turns` to say what comes next. */
export async function host(name: HostName, turns: Turn[] = [], modelId: string = apis[name].modelId) {
  const api: Api = apis[name];
  const memory: Memory = { count: 0, issued: new Set() };
  const refusals: string[] = [];
  const issue = (form: (count: number) => string): string => {
    const id = form(memory.count++);
    memory.issued.add(id);
    return id;
  };
  const replyTo = (body: Wire): Reply => {
    try {
      api.check(body, memory);
    } catch (thrown) {
      const { message, code = 400 } = thrown as Error & { code?: number };
      refusals.push(message);
      const error = {
        type: 'invalid_request_error',
        message,
        ...(name === 'google' && { code, status: 'INVALID_ARGUMENT' }),
      };
      if (name !== 'mistral') return status(code, name === 'bedrock' ? { message } : { type: 'error', error });
      return status(code, { object: 'error', ...error, param: null, code: null });
    }
    return api.reply({ calls: [], thinks: false, searches: false, ...turns.shift() }, issue, body);
  };
  const answer: Reply = (exchange) => (replyTo(exchange.body) as Extract<Reply, CallableFunction>)(exchange);
  const { url, requests } = await serve(...Array<Reply>(5000).fill(answer));
  return { url, model: api.model({ baseURL: url, apiKey: 'test' }, modelId), requests, refusals, turns, memory };
}

/** A request's instructions, tools and messages, without the cache marks, which are not part of what is cached. */
export function cachedPartOf(body: Wire): string {
  const { system, systemInstruction, tools, toolConfig, messages, input, contents, prompt } = body;
  const bare = (key: string, value: Wire): Wire => {
    if (key === 'cache_control' || (key === 'providerOptions' && value?.anthropic?.cacheControl)) return undefined;
    return Array.isArray(value) ? value.filter((block) => !block?.cachePoint) : value;
  };
  // Open-ended, since a later user message may be merged into the last one.
  return JSON.stringify(
    [system, systemInstruction, tools, toolConfig, messages ?? input ?? contents ?? prompt],
    bare,
  ).replace(/[\]}]+$/, '');
}
