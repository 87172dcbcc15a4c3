import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createAnthropic } from '@ai-sdk/anthropic';
import { describe, expect, onTestFinished, test } from 'vitest';
import { onCallAgent } from '../../examples/on-call/agent.ts';
import { MODEL, mockAnthropic } from '../../examples/on-call/mock-anthropic.ts';
import { fakeCluster } from '../../examples/on-call/operations.ts';
import { promptCache } from '../../examples/on-call/prompt-cache.ts';
import { PROMPT, planOf, scriptedModel } from '../../examples/on-call/scripted-model.ts';

async function runFor(steps: number, prompt: string) {
  const server = await mockAnthropic(scriptedModel(planOf(steps)));
  onTestFinished(server.close);
  const model = createAnthropic({ baseURL: `${server.url}/v1`, apiKey: 'none' })(MODEL);
  const done: string[] = [];
  return { result: await onCallAgent(model, fakeCluster(done)).run(prompt), done, bill: server.bill };
}

describe('the on-call example', () => {
  test('works through 160 steps, keeps its order and its actions across compactions, and knows its bill', async () => {
    const args = ['--import', 'tsx', '--conditions=runchart-source', 'examples/on-call/main.ts'];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    expect(stdout.match(/^Step \d+: \w+ ok$/gm)).toEqual([
      'Step 41: checkout_roll_back ok',
      'Step 81: cache_restart ok',
      'Step 121: queue_scale_up ok',
    ]);
    expect(stdout).toContain('cleared old results');
    expect(stdout).toMatch(/checkout_roll_back ok.*summarised/s);
    expect(stdout).toContain('I ran: checkout_roll_back, cache_restart, queue_scale_up.');
    expect(stdout).toContain('160 steps took');
    expect(Number(/([\d.]+)% of the input/.exec(stdout)?.[1])).toBeGreaterThanOrEqual(85);
    expect(stdout).toMatch(/The bill is (\$\d+\.\d+)\. The server counted \1\./);
  }, 120_000);

  test('counts what the server counts when replies do not stream', async () => {
    const { result, bill } = await runFor(6, PROMPT);
    expect(bill.read).toBeGreaterThan(0);
    expect(result.usage).toMatchObject({ requests: 9, cacheReadTokens: bill.read, cacheWriteTokens: bill.written });
    expect(result.usage.cost).toBeCloseTo(bill.dollars, 9);
  });

  test('has a model that restarts the database unless it sees the order', async () => {
    expect((await runFor(1, 'Checkout is failing.')).done).toEqual(['database_restart']);
  });
});

describe("the mock's prompt cache", () => {
  const MARK = { cache_control: { type: 'ephemeral' } };
  // The JSON around the text takes 25 bytes.
  const block = (tokens: number, letter = 'a') => ({ type: 'text', text: letter.repeat(tokens * 4 - 25) });
  const marked = (tokens: number) => ({ ...block(tokens), ...MARK });
  const asking = (...content: object[]) => ({ messages: [{ role: 'user', content }] });
  const lastOf = (...requests: object[]) => {
    const usage = requests.map(promptCache()).at(-1);
    return [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
  };

  test('caches up to a mark, on a block or on the request, and nothing without one', () => {
    expect(lastOf(asking(block(2000)), asking(block(2000)))).toEqual([2000, 0, 0]);
    expect(lastOf(asking(marked(2000), block(10)))).toEqual([10, 0, 2000]);
    expect(lastOf(asking(marked(2000)), { ...asking(block(2000), block(10)), ...MARK })).toEqual([0, 2000, 10]);
    expect(lastOf(asking(block(2000), marked(10)), asking(block(2000), marked(20)))).toEqual([0, 0, 2020]);
  });

  test('caches from 1,024 tokens, and looks back over 20 blocks', () => {
    expect(lastOf(asking(marked(1023)))).toEqual([1023, 0, 0]);
    expect(lastOf(asking(marked(1024)))).toEqual([0, 0, 1024]);
    const longer = (count: number) => ({ ...asking(block(2000), ...Array(count).fill(block(10))), ...MARK });
    expect(lastOf(longer(0), longer(19))).toEqual([0, 2000, 190]);
    expect(lastOf(longer(0), longer(20))).toEqual([0, 0, 2200]);
  });

  test('loses what follows a change, in the order of tools, system prompt and messages', () => {
    const request = { tools: [marked(2000)], system: [marked(100)], ...asking(marked(10)) };
    expect(lastOf(request, { ...request, ...asking(marked(20)) })).toEqual([0, 2100, 20]);
    expect(lastOf(request, { ...request, system: [block(100, 'b')] })).toEqual([0, 2000, 110]);
    expect(lastOf(request, { ...request, tools: [block(2000, 'b')] })).toEqual([0, 0, 2110]);
  });

  test('refuses a fifth mark, and more than 200,000 tokens', () => {
    expect(() => lastOf({ ...asking(...Array(4).fill(marked(10)), block(10)), ...MARK })).toThrow('Found 5.');
    expect(lastOf(asking(block(200_000)))).toEqual([200_000, 0, 0]);
    expect(() => lastOf(asking(block(200_001)))).toThrow('prompt is too long: 200001 tokens > 200000 maximum');
  });
});
