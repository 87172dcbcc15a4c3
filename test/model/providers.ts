import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import {
  type Agent,
  capability,
  type Model,
  type RunInput,
  type RunOptions,
  type RunResult,
  type Tool,
  tool,
} from 'runchart';
import { z } from 'zod';
import type { Wire } from './server.ts';

export interface Provider {
  readonly name: string;
  model(url: string): Model;
  /** The call ids in a request, and the ids and contents of its results. */
  calls(body: Wire): string[];
  results(body: Wire): [id: string, content: unknown][];
  /** The event that reports an overload after HTTP 200. */
  readonly overload: object;
}

const settings = (url: string, path = '/v1') => ({ baseURL: url + path, apiKey: 'test' });
const ofType = (items: Wire[], type: string): Wire[] => items.filter((item) => item.type === type);
export const blocksOf = (body: Wire): Wire[] => body.messages.flatMap((message: Wire) => message.content);
export const partsOf = (body: Wire): Wire[] => body.contents.flatMap((content: Wire) => content.parts);

const chatFormat: Omit<Provider, 'name' | 'model'> = {
  calls: (body) => body.messages.flatMap((message: Wire) => message.tool_calls ?? []).map((call: Wire) => call.id),
  results: (body) =>
    body.messages.flatMap((message: Wire) =>
      message.role === 'tool' ? [[message.tool_call_id, message.content]] : [],
    ),
  overload: { error: { message: 'The server is overloaded.', type: 'server_error', param: null, code: null } },
};

export const chat: Provider = {
  name: 'OpenAI chat',
  model: (url) => createOpenAI(settings(url)).chat('gpt-4.1'),
  ...chatFormat,
};

export const compatible: Provider = {
  name: 'OpenAI-compatible',
  model: (url) => createOpenAICompatible({ name: 'local', includeUsage: true, ...settings(url) })('deepseek-reasoner'),
  ...chatFormat,
};

export const responses: Provider = {
  name: 'OpenAI Responses',
  model: (url) => createOpenAI(settings(url)).responses('gpt-5.1'),
  calls: (body) => ofType(body.input, 'function_call').map((item) => item.call_id),
  results: (body) => ofType(body.input, 'function_call_output').map((item) => [item.call_id, item.output]),
  overload: {
    type: 'error',
    sequence_number: 9,
    error: { type: 'service_unavailable_error', code: 'server_is_overloaded', message: 'Overloaded.', param: null },
  },
};

export const anthropic: Provider = {
  name: 'Anthropic',
  model: (url) => createAnthropic(settings(url))('claude-sonnet-4-5'),
  calls: (body) => ofType(blocksOf(body), 'tool_use').map((block) => block.id),
  results: (body) => ofType(blocksOf(body), 'tool_result').map((block) => [block.tool_use_id, block.content]),
  overload: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
};

const gemini = (modelId: string): Provider => ({
  name: `Google ${modelId}`,
  model: (url) => createGoogleGenerativeAI(settings(url, '/v1beta'))(modelId),
  calls: (body) => partsOf(body).flatMap(({ functionCall }) => functionCall?.id ?? []),
  results: (body) =>
    partsOf(body).flatMap(({ functionResponse: result }) =>
      result ? [[result.id, result.response.error ?? result.response.content]] : [],
    ),
  overload: { error: { code: 503, message: 'The model is overloaded.', status: 'UNAVAILABLE' } },
});

export const google = gemini('gemini-3-pro-preview');
export const olderGoogle = gemini('gemini-2.5-flash');
export const providers = [chat, responses, anthropic, google, compatible];

export interface Mode {
  readonly mode: string;
  run<Output>(agent: Agent<Output>, input: RunInput, options?: RunOptions): Promise<RunResult<Output>>;
}

export const modes: Mode[] = [
  { mode: 'generating', run: (agent, input, options) => agent.run(input, options) },
  { mode: 'streaming', run: (agent, input, options) => agent.stream(input, options).result },
];

export const inBothModes = (list: readonly Provider[]) =>
  list.flatMap((provider) => modes.map((mode) => ({ provider, name: provider.name, ...mode })));

export const withTools = (...tools: Tool[]) => ({
  capabilities: [capability({ id: 'test', tools })],
  recovery: { baseDelayMs: 1 },
});

/** A tool that notes the cities it was run for. */
export function weather(permission: 'allow' | 'ask' = 'allow') {
  const cities: string[] = [];
  const execute = ({ city }: { city: string }) => {
    cities.push(city);
    return `Sun in ${city}`;
  };
  const input = z.object({ city: z.string() });
  return { cities, tool: tool({ name: 'weather', description: 'The weather.', input, permission, execute }) };
}

export const weatherCall = (id: string, city: string) => ({ id, name: 'weather', arguments: JSON.stringify({ city }) });

/** The options that continue a Thread from its JSON. */
export const restored = ({ state }: Pick<RunResult, 'state'>): RunOptions => ({
  state: JSON.parse(JSON.stringify(state)),
});

export const approveAll = ({ pending }: RunResult<unknown>): RunInput => ({
  answers: pending.map(({ id }) => ({ type: 'approve', id })),
});
