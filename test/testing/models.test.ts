import { type } from 'arktype';
import { capability, createAgent, type Schema, tool } from 'runchart';
import { functionModel, testModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, spy } from '../support/agents.ts';
import { outcomes } from '../support/runs.ts';

describe.each(['run', 'stream'] as const)('functionModel under %s()', (mode) => {
  const resultOf = (agent: ReturnType<typeof agentWith>) =>
    mode === 'run' ? agent.run('Go.') : agent.stream('Go.').result;

  test('sees messages, results, tools and the step, and keeps its requests', async () => {
    const double = tool({
      name: 'double',
      description: 'Double.',
      input: z.object({ value: z.int() }),
      execute: ({ value }) => value * 2,
    });
    const model = functionModel(({ results }) =>
      results.length > 0 ? `Result: ${results.at(-1)?.value}` : { calls: [{ tool: 'double', args: { value: 4 } }] },
    );
    const agent = createAgent({ model, capabilities: [capability({ id: 'math', tools: [double] })] });
    expect((await resultOf(agent)).outputOrThrow()).toBe('Result: 8');
    expect(model.requests).toMatchObject([
      { step: 0, results: [], tools: [{ name: 'double' }], messages: [{ role: 'user' }] },
      { step: 1, results: [{ tool: 'double', value: 8 }] },
    ]);
  });

  test('joins the pieces of an async iterable into one reply', async () => {
    const model = functionModel(async function* ({ step }) {
      yield* step === 0
        ? ['Let me ', { text: 'look.', calls: [{ tool: 'look' }] }, { calls: [{ tool: 'look' }] }]
        : ['Do', 'ne.'];
    });
    const result = await resultOf(agentWith([spy('look')], [], { model }));
    expect([result.output, outcomes(result)]).toEqual(['Done.', ['ok', 'ok']]);
    expect(result.state.messages[1]?.content).toMatchObject([{ text: 'Let me look.' }, {}, {}]);
  });

  test('fails the Run with what its function throws', async () => {
    const model = functionModel(() => Promise.reject(new Error('No reply for this.')));
    expect((await resultOf(agentWith([], [], { model }))).error?.message).toContain('No reply for this.');
  });
});

describe('testModel', () => {
  const node: z.ZodType = z.object({ name: z.string(), children: z.array(z.lazy(() => node)) });

  test.each<[string, Schema]>([
    [
      'bounds',
      z.object({
        a: z.int().min(5),
        b: z.number().lt(-1),
        c: z.number().gt(0).lt(1),
        d: z.int().multipleOf(7).positive(),
      }),
    ],
    [
      'lengths',
      z.object({ a: z.string().min(20), b: z.string().max(1), c: z.array(z.int()).min(3), d: z.string().length(3) }),
    ],
    ['formats', z.object({ a: z.email(), b: z.url(), c: z.uuid(), d: z.iso.datetime(), e: z.iso.date(), f: z.ipv4() })],
    ['patterns', z.object({ a: z.string().regex(/^ORD-\d{4}$/), b: z.string().startsWith('sk_') })],
    ['choices', z.object({ a: z.enum(['x', 'y']), b: z.literal(3), c: z.union([z.int(), z.null()]), d: z.boolean() })],
    [
      'containers',
      z.object({ a: z.tuple([z.int(), z.string()]), b: z.record(z.enum(['k']), z.int()), c: z.unknown() }),
    ],
    ['recursion', node],
    ['ArkType', type({ a: 'number.integer > 3', b: 'string.email', 'c?': 'string[]' })],
    [
      'JSON Schema',
      {
        type: 'object',
        required: ['a'],
        properties: { a: { $ref: '#/$defs/a' } },
        $defs: { a: { type: ['integer', 'null'], minimum: 2 } },
      },
    ],
  ])('makes valid arguments and output for %s', async (_, schema) => {
    const result = await agentWith([spy('work', { input: schema })], [], { model: testModel(), output: schema }).run(
      'Go.',
    );
    expect([result.calls.map(({ error }) => error?.message), result.error?.message]).toEqual([[undefined], undefined]);
  });

  test('calls each tool once for each prompt, and answers with the results', async () => {
    const agent = agentWith([spy('a'), spy('b')], [], { model: testModel() });
    const first = await agent.run('Go.');
    expect(first.output).toBe('{"a":"a done","b":"b done"}');
    expect(outcomes(await agent.run('Again.', { state: first.state }))).toEqual(['ok', 'ok']);
  });

  test.each(['tool', 'native'] as const)('gives an output that is no object in %s mode', async (outputMode) => {
    const agent = createAgent({ model: testModel(), output: z.array(z.literal('x')).length(2), outputMode });
    expect((await agent.run('Go.')).output).toEqual(['x', 'x']);
  });
});
