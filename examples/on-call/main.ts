// An on-call agent with 300 tools works through 160 steps, and prints its bill. It runs offline, on a mock of Anthropic.
//
//   npx tsx --conditions=runchart-source examples/on-call/main.ts
import { createAnthropic } from '@ai-sdk/anthropic';
import { onCallAgent } from './agent.ts';
import { MODEL, mockAnthropic } from './mock-anthropic.ts';
import { fakeCluster, OPERATIONS } from './operations.ts';
import { PROMPT, planOf, scriptedModel } from './scripted-model.ts';

const server = await mockAnthropic(scriptedModel(planOf(160)));
try {
  const anthropic = createAnthropic({ baseURL: `${server.url}/v1`, apiKey: 'none' });
  const done: string[] = [];
  // By default it compacts at 85% of the window. Doing so sooner costs less, and leaves the model less to go on.
  const run = onCallAgent(anthropic(MODEL), fakeCluster(done), { compactAt: 0.35 }).stream(PROMPT);
  console.log(`${PROMPT}\n`);
  let replaced = 0;
  for await (const event of run) {
    if (event.type === 'compacted') {
      const how = event.replaced > replaced ? 'summarised' : 'cleared old results';
      replaced = event.replaced;
      console.log(`Step ${done.length}: ${how}, from ${event.tokensBefore} tokens to ${event.tokensAfter}`);
    }
    if (event.type === 'call-end' && OPERATIONS.some(({ name, acts }) => acts && name === event.call.tool))
      console.log(`Step ${done.length}: ${event.call.tool} ${event.call.outcome}`);
  }

  const result = await run.result;
  const { requests, inputTokens, cacheReadTokens, cost } = result.usage;
  console.log(`\n${result.outputOrThrow()}\n`);
  console.log(`${done.length} steps took ${requests} requests and ${inputTokens} input tokens.`);
  console.log(`${((100 * cacheReadTokens) / inputTokens).toFixed(1)}% of the input was read from the cache.`);
  console.log(`The bill is $${cost?.toFixed(4)}. The server counted $${server.bill.dollars.toFixed(4)}.`);
} finally {
  server.close();
}
