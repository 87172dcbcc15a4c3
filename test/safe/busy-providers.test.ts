import { APICallError } from '@ai-sdk/provider';
import { createAgent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { anthropic, chat } from '../model/providers.ts';
import { type Reply, serve, status } from '../model/server.ts';
import { useTestClock } from '../support/clock.ts';
import { inAnHour } from './fixtures/parts.ts';

const refusal = (code: number) => status(code, { type: 'error', error: { type: 'api_error', message: 'Not now.' } });

describe.each([chat, anthropic])('$name', (provider) => {
  test.each<[string, Reply, object, number]>([
    ['a 429', refusal(429), {}, 8],
    ['a 503', refusal(503), {}, 8],
    ['a 529', refusal(529), {}, 8],
    ['a 500', refusal(500), {}, 3],
    ['a 408', refusal(408), {}, 3],
    ['a lost connection', ({ response }) => response.destroy(), {}, 3],
    ['a 429, when the agent sets its attempts', refusal(429), { attempts: 2 }, 2],
  ])('the tries of a request that always meets %s', async (_, reply, recovery, tries) => {
    const { url, requests } = await serve(...Array(10).fill(reply));
    const { error } = await createAgent({ model: provider.model(url), recovery: { baseDelayMs: 1, ...recovery } }).run(
      'Hello.',
    );
    expect([error?.code, requests.length]).toEqual(['provider_error', tries]);
  });
});

describe('Runs that are turned away together', () => {
  useTestClock();

  /** For each Run, the milliseconds from the start to each of its tries. */
  function crowd(size: number, statusCode: number, responseHeaders?: Record<string, string>): Promise<number[][]> {
    const start = Date.now();
    const error = new APICallError({
      message: 'Busy.',
      url: 'model',
      requestBodyValues: {},
      statusCode,
      responseHeaders,
    });
    async function tries(): Promise<number[]> {
      const times: number[] = [];
      const model = functionModel(() => {
        times.push(Date.now() - start);
        throw error;
      });
      await createAgent({ model }).run('Hello.');
      return times;
    }
    return inAnHour(Promise.all(Array.from({ length: size }, tries)));
  }

  const secondTries = (runs: number[][]): number[] => runs.map((times) => times[1] as number);
  const inBusiestMillisecond = (times: number[]): number =>
    Math.max(...times.map((time) => times.filter((each) => each === time).length));

  test('by a 429 come back spread out, and outlast a short overload', async () => {
    const runs = await crowd(500, 429);
    expect(inBusiestMillisecond(secondTries(runs))).toBeLessThan(25);
    expect(runs.filter((times) => (times.at(-1) as number) > 10_000).length).toBeGreaterThan(450);
  });

  test('by a 500 come back spread out', async () => {
    expect(inBusiestMillisecond(secondTries(await crowd(200, 500)))).toBeLessThan(20);
  });

  test('never come back sooner than the provider asked', async () => {
    expect(Math.min(...secondTries(await crowd(200, 429, { 'retry-after': '2' })))).toBeGreaterThanOrEqual(2000);
  });
});
