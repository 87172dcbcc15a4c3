import { createAnthropic } from '@ai-sdk/anthropic';
import { capability, createAgent, type PricedRequest, subagent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { serve, status } from '../model/server.ts';
import { agentWith, calls, requestsOf, spy, text, throws } from '../support/agents.ts';
import { refusal, resume } from '../support/runs.ts';

const dollarEach = ({ usage }: PricedRequest) => (usage.inputTokens > 0 ? 1 : 0);
const busy = ({ step }: { step: number }) => calls(['work', { step }]);

test('cached tokens are counted, and priced by the list', async () => {
  const usage = {
    input_tokens: 1000,
    cache_read_input_tokens: 100_000,
    cache_creation_input_tokens: 10_000,
    output_tokens: 2000,
  };
  const content = [{ type: 'text', text: 'Hello.' }];
  const { url } = await serve(
    status(200, { type: 'message', id: 'm', model: 'm', content, stop_reason: 'end_turn', usage }),
  );
  const model = createAnthropic({ baseURL: url, apiKey: 'key' })('claude-sonnet-4-5');
  const result = await createAgent({ model, prices: 'list' }).run('Hi.');
  // Dollars for a million: 3 in, 0.30 read from the cache, 3.75 written to it, and 15 out.
  const cost = expect.closeTo(0.003 + 0.03 + 0.0375 + 0.03);
  expect(result.usage).toMatchObject({
    inputTokens: 111_000,
    cacheReadTokens: 100_000,
    cacheWriteTokens: 10_000,
    cost,
  });
  expect(result.state.usage).toEqual(result.usage);
});

test('with no prices there is no cost, and a model that the list lacks gets a warning', async () => {
  expect((await agentWith([], []).run('Hi.')).usage).not.toHaveProperty('cost');
  const { usage, warnings } = await agentWith([], [], { prices: 'list' }).run('Hi.');
  expect([usage.cost, warnings]).toEqual([undefined, [text('No price is known')]]);
});

test('limits.cost ends a Run before the calls of the reply that passed it, and a higher one lets it go on', async () => {
  const work = spy('work');
  const agent = agentWith([work], busy, { prices: dollarEach, limits: { cost: 2.5 } });
  const failed = await agent.run('Work.');
  expect([failed.error, failed.usage.cost, work.runs.length]).toMatchObject([{ code: 'cost_limit' }, 3, 2]);
  expect((await resume(agent, failed, [])).usage.requests).toBe(0);
  const again = await resume(agent, failed, [], { limits: { cost: 5 } });
  expect([again.error?.code, again.usage.cost, again.state.usage.cost]).toEqual(['cost_limit', 2, 5]);
});

test("a sub-agent is priced as its parent is, and spends its parent's money", async () => {
  const inner = agentWith([spy('work')], busy);
  const clerk = subagent({ name: 'clerk', description: 'Works.', agent: inner });
  const { error, usage } = await agentWith([clerk], [calls(['clerk', { prompt: 'Go.' }])], {
    prices: dollarEach,
    limits: { cost: 4 },
  }).run('Go.');
  expect([error?.code, usage.cost, requestsOf(inner).length]).toEqual(['cost_limit', 4, 3]);
});

test('a limit is refused for a model with no known price, before any request', async () => {
  const agent = agentWith([], []);
  expect(await refusal(agent.run('Hi.', { limits: { cost: 1 } }))).toMatchObject({
    code: 'invalid_definition',
    message: text('prices'),
  });
  expect(requestsOf(agent)).toEqual([]);
});

test('and for one that a hook chooses', async () => {
  const [listed, other] = [
    Object.assign(
      functionModel(() => 'Hi.'),
      { provider: 'openai.chat', modelId: 'gpt-5' },
    ),
    functionModel(() => 'Hi.'),
  ];
  const capabilities = [capability({ id: 'route', prepareRequest: () => ({ model: other }) })];
  const { error } = await createAgent({ model: listed, capabilities, limits: { cost: 1 } }).run('Hi.');
  expect([error?.code, other.requests]).toEqual(['invalid_definition', []]);
});

test.each([() => Number.NaN, () => -1, throws(new Error('No list.'))])(
  'prices that give no dollars fail the Run (%#)',
  async (prices) => {
    const work = spy('work');
    const { error } = await agentWith([work], busy, { prices }).run('Work.');
    expect([error?.code, work.runs]).toEqual(['callback_failed', []]);
  },
);

test('tries that fail count, so a limit stops them and the fallback too', async () => {
  const model = [0, 1].map(() => functionModel(() => ({ text: 'Hm', finishReason: 'error' as never })));
  const config = { model, prices: dollarEach, limits: { cost: 0.5 }, recovery: { baseDelayMs: 0 } };
  const { error, usage } = await createAgent(config).run('Hi.');
  expect([error?.code, usage.cost]).toEqual(['cost_limit', 1]);
});

test("a limit is refused up front for a sub-agent's model too", async () => {
  const model = Object.assign(
    functionModel(() => 'Hi.'),
    { provider: 'openai.chat', modelId: 'gpt-5' },
  );
  const clerk = subagent({ name: 'clerk', description: 'Works.', agent: agentWith([], []) });
  expect((await refusal(agentWith([clerk], [], { model, limits: { cost: 1 } }).run('Hi.'))).code).toBe(
    'invalid_definition',
  );
});
