import type { Model } from 'runchart';
import { never } from './clock.ts';

export type RawPart = Record<string, unknown> | 'stall';

export const textParts = (delta: string): RawPart[] => [
  { type: 'text-start', id: 't' },
  { type: 'text-delta', id: 't', delta },
];

export const callPart = (toolName: string, input = '{}', toolCallId = 'provider_1') => ({
  type: 'tool-call',
  toolCallId,
  toolName,
  input,
});

export const finishPart = (unified = 'stop', inputTokens: unknown = 10) => ({
  type: 'finish',
  finishReason: { unified, raw: unified === 'other' ? undefined : unified },
  usage: { inputTokens: { total: inputTokens }, outputTokens: { total: 1 } },
});

/** A model that streams exactly these parts for each try, and then `Done.`. At 'stall' it ignores every signal. */
export function streamingModel(...tries: RawPart[][]): Model & { readonly prompts: unknown[] } {
  const prompts: unknown[] = [];
  return {
    specificationVersion: 'v3',
    provider: 'test',
    modelId: 'raw',
    supportedUrls: { 'image/*': [/^https:\/\//] },
    prompts,
    doGenerate: () => Promise.reject(new Error('This model only streams.')),
    async doStream({ prompt }: { prompt: unknown }) {
      const parts = [...(tries[prompts.length] ?? [...textParts('Done.'), finishPart()])];
      prompts.push(structuredClone(prompt));
      const pull = (controller: ReadableStreamDefaultController): void | Promise<void> => {
        const part = parts.shift();
        if (part === 'stall') return never();
        return part ? controller.enqueue(part) : controller.close();
      };
      return { stream: new ReadableStream({ pull, cancel: never }) };
    },
  };
}
