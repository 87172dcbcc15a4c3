import type { Attributes } from '@opentelemetry/api';
import type { Usage } from '../../thread/format.ts';
import type { AssistantPart, ToolOutput } from '../../thread/messages.ts';
import { outputText } from '../../thread/results.ts';

/** The providers whose name in the conventions is not the start of their AI SDK id. The first match counts. */
const PROVIDERS: readonly (readonly [id: RegExp, name: string])[] = [
  [/^(google\.?)?vertex/i, 'gcp.vertex_ai'],
  [/^google/, 'gcp.gemini'],
  [/^(amazon-)?bedrock/, 'aws.bedrock'],
  [/^azure/, 'azure.ai.openai'],
  [/^mistral/, 'mistral_ai'],
  [/^xai/, 'x_ai'],
];

/** An AI SDK id names the API too, as in `openai.responses`. */
export const providerName = (id: string): string =>
  PROVIDERS.find(([pattern]) => pattern.test(id))?.[1] ?? (id.split('.')[0] as string);

const FINISH_REASONS = new Map([
  ['tool-calls', 'tool_call'],
  ['content-filter', 'content_filter'],
]);

export const finishReason = (reason: string): string => FINISH_REASONS.get(reason) ?? reason;

export const tokens = (usage: Omit<Usage, 'requests' | 'toolCalls'>): Attributes => ({
  'gen_ai.usage.input_tokens': usage.inputTokens,
  'gen_ai.usage.output_tokens': usage.outputTokens,
  ...(usage.cacheReadTokens > 0 && { 'gen_ai.usage.cache_read.input_tokens': usage.cacheReadTokens }),
  ...(usage.cacheWriteTokens > 0 && { 'gen_ai.usage.cache_creation.input_tokens': usage.cacheWriteTokens }),
  ...(usage.reasoningTokens > 0 && { 'gen_ai.usage.reasoning.output_tokens': usage.reasoningTokens }),
  ...(usage.cost !== undefined && { 'runchart.usage.cost': usage.cost }),
});

/** A file is recorded by its type alone: its bytes would swamp a trace, and its URL may be signed. */
function partsOf(content: readonly AssistantPart[]): object[] {
  return content.flatMap((part): object[] => {
    if (part.type === 'text' || part.type === 'reasoning') return [{ type: part.type, content: part.text }];
    if (part.type === 'tool-call')
      return [{ type: 'tool_call', id: part.toolCallId, name: part.toolName, arguments: part.input }];
    if (part.type === 'tool-result')
      return [{ type: 'tool_call_response', id: part.toolCallId, response: outputText(part.output) }];
    return part.type === 'file' ? [{ type: 'omitted_file', mime_type: part.mediaType }] : [];
  });
}

// Span attributes cannot be nested, so the conventions have messages as JSON text.
export const inputMessages = (prompts: readonly (readonly AssistantPart[])[]): Attributes => ({
  'gen_ai.input.messages': JSON.stringify(prompts.map((content) => ({ role: 'user', parts: partsOf(content) }))),
});

export const outputMessages = (content: readonly AssistantPart[], reason: string): Attributes => ({
  'gen_ai.output.messages': JSON.stringify([
    { role: 'assistant', parts: partsOf(content), finish_reason: finishReason(reason) },
  ]),
});

export const callResult = (output: ToolOutput): Attributes => ({ 'gen_ai.tool.call.result': outputText(output) });
