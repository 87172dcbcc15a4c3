// The bill of an on-call agent with 300 tools, as a mock of Anthropic's Messages API counts it. The server, the tools and
// the scripted model are those of examples/on-call. Each library gets a new server, through its own Anthropic client.
//
//   - The server counts four bytes of JSON as a token, and charges the list prices of Claude Sonnet 4.5. It caches
//     prefixes of tools, system prompt and messages, in that order: at marks on blocks or on the request, four at most,
//     each looking back over 20 blocks, from 1,024 tokens. A read costs a tenth and a write a quarter more. No entry
//     expires, as when requests are under five minutes apart. It refuses more than 200,000 tokens, and that is free.
//   - A step is one call to one of the 300 tools, with a result of 20,000 bytes. Every library makes the same calls, in
//     the same order, and that is checked. Searches, summaries and the final answer are billed, but are not steps.
//   - A tool that is not in the request costs a search, in a request of its own, before its first use, even if an earlier
//     search listed it. It costs another whenever its listing is no longer in the request. So the number of different
//     tools matters, and there are two plans: a new tool every third step, which the targets are for, and a new tool at
//     every step, which is the worst case for search.
//   - A request with no tools is taken to ask for a summary, and gets one of about 900 tokens. It repeats the
//     prompt, so that a library which leaves the user's orders to the summary keeps them.
//   - runchart's tools are deferred. Otherwise each library has its defaults, but for the limit on its steps. One more
//     row has `ai` with the one option that asks Anthropic to cache.
//
// The share from the cache is the tokens read from it over all input tokens. runchart runs both streaming and not, and
// each time its own `usage.cost` must equal the server's bill. Nothing is timed, so one Run of each is enough.
import '../telemetry-off.js';
import assert from 'node:assert/strict';
import { createAnthropic } from '@ai-sdk/anthropic';
import { ChatAnthropic } from '@langchain/anthropic';
import { tool as langchainTool } from '@langchain/core/tools';
import { generateText, isStepCount, tool } from 'ai';
import { createDeepAgent } from 'deepagents';
import { INSTRUCTIONS, onCallAgent } from '../../examples/on-call/agent.ts';
import { MODEL, mockAnthropic } from '../../examples/on-call/mock-anthropic.ts';
import { fakeCluster, OPERATIONS } from '../../examples/on-call/operations.ts';
import { PROMPT, planOf, SUMMARY, scriptedModel } from '../../examples/on-call/scripted-model.ts';
import { figure, printTable, times, verdict } from '../table.js';

const MIN_SAVING = 6;
const MIN_SHARE = 0.85;

const modelAt = ({ url }) => createAnthropic({ baseURL: `${url}/v1`, apiKey: 'none' })(MODEL);

const runchart = (resultOf) => async (server, perform) => {
  const result = await resultOf(onCallAgent(modelAt(server), perform));
  const [own, counted] = [result.usage.cost, server.bill.dollars];
  assert.ok(Math.abs(own - counted) < 1e-9, `usage.cost is ${own}, and the server counted ${counted}.`);
  return result.outputOrThrow();
};

const ai = (providerOptions) => async (server, perform) => {
  const entryOf = ({ name, description, input }) => [
    name,
    tool({ description, inputSchema: input, execute: () => perform(name) }),
  ];
  const { text } = await generateText({
    model: modelAt(server),
    instructions: INSTRUCTIONS,
    prompt: PROMPT,
    tools: Object.fromEntries(OPERATIONS.map(entryOf)),
    stopWhen: isStepCount(400),
    telemetry: { isEnabled: false },
    providerOptions,
  });
  return text;
};

async function deepagents({ url }, perform) {
  const agent = createDeepAgent({
    model: new ChatAnthropic({ model: MODEL, anthropicApiUrl: url, apiKey: 'none' }),
    systemPrompt: INSTRUCTIONS,
    tools: OPERATIONS.map(({ name, description, input }) =>
      langchainTool(() => perform(name), { name, description, schema: input }),
    ),
  });
  const { messages } = await agent.invoke(
    { messages: [{ role: 'user', content: PROMPT }] },
    { recursionLimit: 10_000 },
  );
  return messages.at(-1).text;
}

const LIBRARIES = {
  runchart: runchart((agent) => agent.run(PROMPT)),
  'runchart, streaming': runchart((agent) => agent.stream(PROMPT).result),
  ai: ai(),
  'ai, with `cacheControl`': ai({ anthropic: { cacheControl: { type: 'ephemeral' } } }),
  deepagents,
};

async function measure(run, plan) {
  const server = await mockAnthropic(scriptedModel(plan, `${PROMPT} ${SUMMARY}`));
  const done = [];
  try {
    assert.match(await run(server, fakeCluster(done)), /^Checkout has recovered/);
    assert.equal(done.length, plan.length);
  } catch (error) {
    // A library that stops at the window is a result. Any other failure is a fault.
    if (!/prompt is too long/.test(error.message)) throw error;
  } finally {
    server.close();
  }
  const { bill } = server;
  const input = bill.uncached + bill.read + bill.written;
  assert.deepEqual(
    done,
    plan.slice(0, done.length).map(({ name }) => name),
  );
  const isWhole = done.length === plan.length;
  const steps = `${isWhole ? '' : 'stuck after '}${done.length}`;
  return { ...bill, input, steps, isWhole, share: bill.read / input };
}

async function compare(steps, newToolEvery) {
  const plan = planOf(steps, newToolEvery);
  const bills = {};
  for (const [name, run] of Object.entries(LIBRARIES)) bills[name] = await measure(run, plan);
  const rowOf = ([name, bill]) => [
    name,
    bill.steps,
    String(bill.requests),
    figure(bill.input),
    `${(100 * bill.share).toFixed(1)}%`,
    `$${bill.dollars.toFixed(2)}`,
    bill.isWhole ? times(bill.dollars / bills.runchart.dollars) : '',
  ];
  printTable(
    [
      `${steps} steps with ${new Set(plan).size} different tools`,
      'Steps',
      'Requests',
      'Input tokens',
      'From the cache',
      'Bill',
      "Over runchart's",
    ],
    Object.entries(bills).map(rowOf),
  );
  return bills;
}

const short = await compare(30, 3);
await compare(30, 1);
const long = await compare(160, 3);
await compare(160, 1);

const ours = short.runchart;
printTable(
  ['Target', 'Verdict'],
  [
    [
      "30 steps cost at most a sixth of ai's bill",
      verdict(ours.isWhole && ours.dollars * MIN_SAVING <= short.ai.dollars),
    ],
    ["30 steps cost less than deepagents' bill", verdict(ours.isWhole && ours.dollars < short.deepagents.dollars)],
    [
      `${100 * MIN_SHARE}% of the input of 160 steps is read from the cache`,
      verdict(long.runchart.isWhole && long.runchart.share >= MIN_SHARE),
    ],
  ],
);
