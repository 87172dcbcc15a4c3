import { APICallError } from '@ai-sdk/provider';
import { functionModel, type Reply, type ScriptedRequest } from 'runchart/testing';
import { expect } from 'vitest';
import { historyProblems } from '../support/history.ts';

export const refusalOf = (message: string, statusCode = 400) =>
  new APICallError({ message, url: 'model', requestBodyValues: {}, statusCode });

export const isSummary = ({ messages }: ScriptedRequest): boolean =>
  JSON.stringify(messages.at(-1)).includes('Write the summary now.');

interface Options {
  summary?(): Reply | Promise<Reply>;
  charactersPerToken?: number;
  refusal?(tokens: number): Error;
}

/** A model that refuses what does not fit its window, as providers do. `reply` gets the number of its replies so far. */
export function windowed(window: number, reply: (count: number) => Reply, options: Options = {}) {
  const { summary = () => 'THE SUMMARY', charactersPerToken = 4 } = options;
  const { refusal = (tokens) => refusalOf(`prompt is too long: ${tokens} tokens > ${window} maximum`) } = options;
  const counts = { replies: 0, refusals: 0, summaries: 0 };
  const model = functionModel((request) => {
    expect.soft(historyProblems(request.messages)).toEqual([]);
    const inputTokens = Math.ceil(JSON.stringify(request.messages).length / charactersPerToken);
    if (inputTokens > window) {
      counts.refusals++;
      throw refusal(inputTokens);
    }
    if (isSummary(request)) return ++counts.summaries ? summary() : '';
    const given = reply(counts.replies++);
    return { ...(typeof given === 'string' ? { text: given } : given), usage: { inputTokens, outputTokens: 10 } };
  });
  return { model, counts, last: () => JSON.stringify(model.requests.at(-1)?.messages) };
}
