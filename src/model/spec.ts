import type { Json, JsonObject } from '../base/json.ts';
import type { ProviderOptions } from '../thread/messages.ts';

/**
 * A language model of any AI SDK provider package, spec v3 or v4. The types here are structural and cover what
 * runchart reads, so that it depends on neither version of the spec's package.
 */
export interface Model {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls: Record<string, RegExp[]> | PromiseLike<Record<string, RegExp[]>>;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export type ToolChoice = 'auto' | 'none' | 'required';

export interface ModelSettings {
  temperature?: number;
  maxOutputTokens?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  toolChoice?: ToolChoice | { type: ToolChoice } | { type: 'tool'; toolName: string };
  /** The reasoning effort, for spec v4 providers. */
  reasoning?: string;
  headers?: Record<string, string | undefined>;
  providerOptions?: ProviderOptions;
}

export type ToolDeclaration =
  | {
      readonly type: 'function';
      readonly name: string;
      readonly description: string;
      readonly inputSchema: JsonObject;
      readonly strict?: boolean;
      readonly providerOptions?: ProviderOptions;
    }
  | { readonly type: 'provider'; readonly name: string; readonly id: string; readonly args: JsonObject };

export interface SpecMessage {
  readonly role: 'system' | 'user' | 'assistant' | 'tool';
  readonly content: string | readonly object[];
  readonly providerOptions?: ProviderOptions;
}

export interface CallSettings extends Omit<ModelSettings, 'toolChoice'> {
  prompt: SpecMessage[];
  tools?: readonly ToolDeclaration[];
  toolChoice?: Exclude<ModelSettings['toolChoice'], string>;
  responseFormat?: { type: 'json'; name: string; schema: JsonObject };
  abortSignal?: AbortSignal;
}

type Bytes = string | Uint8Array;

export type Source = { readonly type: 'source'; readonly url?: string; readonly title?: string };

export type Content = { providerMetadata?: ProviderOptions | undefined } & (
  | { type: 'text' | 'reasoning'; text: string }
  | {
      type: 'file' | 'reasoning-file';
      mediaType: string;
      data: Bytes | { type: 'data'; data: Bytes } | { type: 'url'; url: URL };
    }
  | { type: 'custom'; kind: string }
  | { type: 'tool-call'; toolCallId: string; toolName: string; input: string; providerExecuted?: boolean | undefined }
  | {
      type: 'tool-result';
      toolCallId: string;
      toolName: string;
      result: Json;
      isError?: boolean;
      preliminary?: boolean;
    }
  | { type: 'tool-approval-request'; approvalId: string; toolCallId: string }
  | Source
);

export interface FinishReason {
  readonly unified: string;
  readonly raw?: string | undefined;
}

export interface TokenUsage {
  readonly inputTokens?: { readonly [Key in 'total' | 'cacheRead' | 'cacheWrite']?: number | undefined };
  readonly outputTokens?: { readonly [Key in 'total' | 'reasoning']?: number | undefined };
}

export interface Warning {
  readonly type: string;
  readonly feature?: string;
  readonly details?: string;
  readonly message?: string;
}

/** What `doGenerate` returns, and what a stream adds up to. */
export interface Generation {
  content: Content[];
  finishReason: FinishReason | undefined;
  usage: TokenUsage | undefined;
  warnings: readonly Warning[] | undefined;
  providerMetadata?: ProviderOptions | undefined;
  response?: { readonly body?: unknown } | undefined;
  /** From spec v4 providers that return native output apart from the text. */
  structuredOutputText?: string;
}

export type StreamPart =
  | Exclude<Content, { type: 'text' | 'reasoning' }>
  | {
      type: 'text-start' | 'text-end' | 'reasoning-start' | 'reasoning-end';
      id: string;
      providerMetadata?: ProviderOptions;
    }
  | { type: 'text-delta' | 'reasoning-delta'; id: string; delta: string; providerMetadata?: ProviderOptions }
  | { type: 'tool-input-start'; id: string; toolName: string; providerExecuted?: boolean }
  | { type: 'tool-input-delta'; id: string; delta: string }
  | { type: 'stream-start'; warnings: readonly Warning[] }
  | { type: 'finish'; finishReason: FinishReason; usage: TokenUsage; providerMetadata?: ProviderOptions }
  | { type: 'error'; error: unknown };

/** A `Model`, as runchart calls it. */
export interface CallableModel {
  doGenerate(options: CallSettings): PromiseLike<Generation>;
  doStream(options: CallSettings): PromiseLike<{ stream: ReadableStream<StreamPart> }>;
}
