import { type } from 'arktype';
import { type AgentConfig, ModelRetry, type Schema } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, shown, spy, text, throws, told } from '../support/agents.ts';
import { outcomes, resume } from '../support/runs.ts';

const output = z.object({ n: z.int() });
const tree: z.ZodType = z.array(z.lazy(() => tree));

describe.each(['tool', 'native'] as const)('in %s mode', (outputMode) => {
  const answering = (values: unknown[], config: Partial<AgentConfig>) =>
    agentWith(
      [],
      values.map((value) => ({ output: value })),
      { output, outputMode, ...config },
    );

  test.each<[string, Schema, unknown, unknown]>([
    ['zod', output, { n: 1 }, { n: 1.5 }],
    ['ArkType', type({ n: 'number.integer' }), { n: 1 }, {}],
    ['JSON Schema', { type: 'object', properties: { n: { type: 'integer' } } }, { n: 1 }, { n: 'x' }],
    ['a list', z.array(z.int()), [1], ['x']],
    ['a string', z.enum(['yes', 'no']), 'yes', 'maybe'],
    ['false', z.boolean(), false, 0],
    ['null', z.int().nullable(), null, 'x'],
    ['a recursive list', tree, [[[]]], [[1]]],
    ['an object whose one key is value', z.object({ value: z.int() }), { value: 1 }, { value: 'x' }],
  ])('an output by %s is validated and corrected', async (_, schema, good, bad) => {
    const agent = answering([bad, good], { output: schema });
    const result = await agent.run('Go.');
    expect(result).toMatchObject({ status: 'completed', calls: [], usage: { requests: 2, toolCalls: 0 } });
    expect(result.outputOrThrow()).toEqual(good);
    expect(shown(agent)).toContain('not accepted');
    expect((await resume(agent, result, [])).output).toEqual(good);
  });

  test('the schema is asked for in one way only', async () => {
    const agent = answering([{ n: 1 }], {});
    await agent.run('Go.');
    const { tools, responseFormat } = requestsOf(agent)[0] ?? {};
    expect([tools?.length, responseFormat?.type]).toEqual(outputMode === 'tool' ? [1, undefined] : [0, 'json']);
  });

  test('validateOutput may ask for a correction, and change the output', async () => {
    const validateOutput = async (value: unknown) => {
      const { n } = output.parse(value);
      if (n % 2) throw new ModelRetry('Give an even number.');
      return { n: n * 10 };
    };
    const agent = answering([{ n: 1 }, { n: 2 }], { validateOutput });
    expect((await agent.run('Go.')).output).toEqual({ n: 20 });
    expect(shown(agent)).toContain('Give an even number.');
  });

  test('any other exception in validateOutput fails the Run, and the output can be had again', async () => {
    const agent = answering([{ n: 1 }, { n: 1 }], { validateOutput: throws(new Error('hunter2')) });
    const result = await agent.run('Go.');
    expect(result.error).toMatchObject({ code: 'callback_failed', message: text('hunter2') });
    expect(JSON.stringify(result.state)).not.toContain('hunter2');
    expect((await resume(answering([{ n: 1 }, { n: 1 }], {}), result, [])).output).toEqual({ n: 1 });
  });

  test.each(['In prose.', ''])('the reply %j is corrected within retries.output', async (reply) => {
    const agent = agentWith([], () => reply, { output, outputMode, retries: { output: 1 } });
    expect(await agent.run('Go.')).toMatchObject({
      error: { code: 'output_retries_exhausted' },
      usage: { requests: 2 },
    });
  });

  test('a call in the same reply as the output is dealt with first', async () => {
    const replies = [{ ...calls('look'), output: { n: 1 } }, { output: { n: 2 } }];
    const agent = agentWith([spy('look')], replies, { output, outputMode });
    const result = await agent.run('Go.');
    expect([result.output, outcomes(result), told(agent)[0]]).toEqual([{ n: 2 }, ['ok'], 'look done']);
  });
});

test('of two outputs in one reply the first counts, and both are answered', async () => {
  const agent = agentWith([], [calls(['final_output', { n: 1 }], ['final_output', { n: 2 }]), { output: { n: 3 } }], {
    output,
  });
  const first = await agent.run('Go.');
  expect([first.output, (await agent.run('More.', { state: first.state })).output]).toEqual([{ n: 1 }, { n: 3 }]);
});

test("the output is what the schema's transforms make of it", async () => {
  const agent = agentWith([], [{ output: { at: 0 } }], {
    output: z.object({ at: z.int().transform((ms) => new Date(ms)) }),
  });
  expect((await agent.run('Go.')).output).toEqual({ at: new Date(0) });
});

test('text goes through validateOutput too', async () => {
  const validateOutput = (value: unknown) => (value === 'Long.' ? throws(new ModelRetry('Shorter.'))() : value);
  expect((await agentWith([], ['Long.', 'Ok.'], { validateOutput }).run('Go.')).output).toBe('Ok.');
});

test('JSON text counts as the output, and an output call that was cut off is corrected', async () => {
  const agent = agentWith([], [{ output: { n: 1 }, finishReason: 'length' }, '{"n":2}'], { output });
  expect([(await agent.run('Go.')).output, told(agent)]).toEqual([{ n: 2 }, [text('cut off')]]);
});
