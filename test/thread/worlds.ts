// Random models, tools and hosts, for the property tests.
import fc from 'fast-check';
import {
  type Agent,
  type Answer,
  type Command,
  capability,
  clientTool,
  forkState,
  ModelRetry,
  memoryStore,
  type Pending,
  type RunResult,
  subagent,
  type Tool,
  ToolError,
  toolContent,
} from 'runchart';
import { functionModel, type Reply } from 'runchart/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { agentWith, spy, throws } from '../support/agents.ts';
import { advance, idle, never } from '../support/clock.ts';
import { viaJson } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';

const someText = fc.string({ unit: fc.constantFrom('a', ' ', '\n', '"', '\\', '\0', '😀', '\ud83d', '\ude00') });
const someJson = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    someText,
    fc.double(),
    fc.array(tie('value')),
    fc.dictionary(someText, tie('value')),
  ),
})).value;

const KNOWN = ['free', 'ask', 'alone', 'keyed', 'client', 'delegate', 'final_output'];
const someCall = fc.record({
  tool: fc.oneof({ arbitrary: fc.constantFrom(...KNOWN), weight: 6 }, someText),
  args: fc.oneof(
    { arbitrary: fc.constant({ prompt: 'Do it.' }), weight: 5 },
    someJson,
    fc.dictionary(someText, someJson),
  ),
  id: fc.oneof(fc.constantFrom(undefined, 'same', 'x'.repeat(65)), someText),
});
const someReply = fc.record(
  {
    text: someText,
    reasoning: someText,
    calls: fc.array(someCall, { maxLength: 4 }),
    finishReason: fc.constantFrom(undefined, undefined, undefined, undefined, 'length', 'content-filter', 'pause_turn'),
    ending: fc.constantFrom(undefined, undefined, undefined, undefined, 'drop', 'stall'),
  },
  { requiredKeys: ['calls'] },
);
const someResult = fc.oneof(
  someJson.map((value) => () => value),
  someText.map((value) => async () => value.repeat(50)),
  someText.map(
    (text) => () =>
      toolContent([
        { type: 'text', text },
        { type: 'file', mediaType: 'image/png', data: 'AAAA' },
      ]),
  ),
  fc.tuple(fc.constantFrom(Error, ToolError, ModelRetry), someText).map(([Kind, text]) => throws(new Kind(text))),
  fc.constantFrom(never, () => undefined),
);
const someRun = fc.record({
  /** The index of the event at which the host steps in. */
  at: fc.nat(60),
  command: fc.constantFrom('cancel', 'cancel', 'cancelCall', 'steer', 'suspend'),
  answers: fc.array(fc.option(fc.boolean()), { maxLength: 3 }),
  /** Whether calls are also answered as soon as they wait, while the Run goes on. */
  eager: fc.boolean(),
  prompts: fc.boolean(),
  forks: fc.constantFrom(false, false, false, true),
});
export const someWorld = fc.record({
  replies: fc.array(someReply, { minLength: 1, maxLength: 6 }),
  results: fc.array(someResult, { minLength: 1, maxLength: 4 }),
  runs: fc.array(someRun, { minLength: 1, maxLength: 3 }),
  concurrency: fc.constantFrom(1, 32),
  keep: fc.option(fc.integer({ min: 1, max: 4 }), { freq: 2 }),
  hasOutput: fc.boolean(),
  /** How long a write to the store takes, if there is a store. */
  writeMs: fc.constantFrom(undefined, undefined, 0, 700),
});

type World = typeof someWorld extends fc.Arbitrary<infer Value> ? Value : never;

export function agentIn({ replies, results, concurrency, keep, hasOutput, writeMs }: World) {
  const [repliesLeft, executed] = [[...replies], [] as string[]];
  const model = functionModel(async function* () {
    const { ending, ...reply } = repliesLeft.shift() ?? { output: { prompt: 'Done.' }, ending: undefined };
    yield reply as Reply;
    if (ending === 'stall') await never();
    if (ending === 'drop') throw Object.assign(new Error('Dropped.'), { isRetryable: true });
  });
  const execute = (_: unknown, { callId }: { callId: string }) => results[executed.push(callId) % results.length]?.();
  const input = z.object({ prompt: z.string() });
  const ask = spy('ask', { execute, permission: 'ask' });
  const tools = [
    spy('free', { execute }),
    ask,
    spy('alone', { execute, exclusive: true, input }),
    spy('keyed', { execute: (args) => execute(args, { callId: `try ${executed.length}` }), idempotency: 'key' }),
    clientTool({ name: 'client', description: 'Client.', input }) as Tool,
  ];
  const delegate = subagent({
    name: 'delegate',
    description: 'Delegate.',
    agent: agentWith(tools, [], { model }),
  }) as Tool;
  const trim = capability({
    id: 'trim',
    prepareRequest: ({ messages }) => ({ messages: messages.slice(-(keep ?? 0)) }),
  });
  const write = () => writeMs && new Promise((done) => setTimeout(done, writeMs));
  const agent = agentWith([...tools, delegate], [], {
    model,
    capabilities: keep ? [trim] : [],
    output: hasOutput ? input : undefined,
    store: writeMs === undefined ? undefined : connectionTo(memoryStore(), write, { leaseMs: 1e9 }),
    limits: { concurrency, resultBytes: 200, stepResultBytes: 400 },
  });
  return { agent, model, executed, ask };
}

function answerTo({ id, kind }: Pending, yes: boolean): Answer {
  if (kind === 'client') return yes ? { type: 'resolve', id, value: '\ud83d' } : { type: 'reject', id, message: ' ' };
  return yes ? { type: 'approve', id, args: { prompt: '\ude00' } } : { type: 'deny', id, reason: '\ud83d' };
}

export async function drive(run: ReturnType<Agent<unknown>['stream']>, { at, command, eager }: World['runs'][number]) {
  let [seen, id, ended] = [0, '', false];
  const reading = (async () => {
    for await (let event of run) {
      while (event.type === 'subagent') event = event.event;
      if (event.type === 'call-start') id = event.id;
      if (event.type === 'call-waiting' && eager) run.send(answerTo(event.pending, seen % 3 > 0));
      if (seen++ === at) run.send({ type: command, id, prompt: 'Also this.' } as Command);
    }
  })().finally(() => {
    ended = true;
  });
  await idle();
  for (let hours = 0; !ended && hours < 24; hours++) await advance(3_600_000);
  expect(ended, 'the Run ended').toBe(true);
  await reading;
  return run.result;
}

/** What the host sends to start its next Run, after the one that gave `last`. */
export function nextInput(plan: World['runs'][number], last: RunResult<unknown> | undefined) {
  const state = last && (plan.forks ? forkState(viaJson(last.state)) : viaJson(last.state));
  const answers = (plan.forks ? [] : (last?.pending ?? [])).flatMap((call, index) =>
    plan.answers[index] == null ? [] : answerTo(call, plan.answers[index]),
  );
  return { state, input: { answers, prompt: plan.prompts || !state?.messages.length ? 'Go.' : undefined } };
}

export const SEEDED = {
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 150),
};
