import { capability, loadSpec, RunchartError, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';

const multiply = (factor: number) =>
  capability({
    id: 'math',
    tools: [
      tool({
        name: 'multiply',
        description: 'Multiply.',
        input: z.object({ value: z.number() }),
        execute: ({ value }) => value * factor,
      }),
    ],
  });

function host() {
  const model = functionModel(({ results }) =>
    results.length > 0
      ? { output: { total: results[0].value } }
      : { calls: [{ tool: 'multiply', args: { value: 4 } }] },
  );
  const create = vi.fn(({ factor }: { factor: number }) => multiply(factor));
  const options = z.object({ factor: z.number().default(2), tags: z.array(z.object({ name: z.string() })).optional() });
  const broken = () => {
    throw new Error('no database');
  };
  const capabilities = { math: { options, create }, tenfold: multiply(10), broken, empty: () => undefined as never };
  return { model, create, options: { models: { scripted: model }, capabilities } };
}

const OUTPUT = { type: 'object', properties: { total: { type: 'number' } }, required: ['total'] };

describe('loadSpec', () => {
  test('builds an agent with every part of the spec in force', async () => {
    const { model, options } = host();
    const spec = {
      name: 'calculator',
      model: 'scripted',
      instructions: 'Calculate.',
      modelSettings: { temperature: 0 },
      limits: { requests: 2 },
      permissions: { 'tool/math/*': 'ask' },
      output: OUTPUT,
      capabilities: [{ type: 'math', factor: 3 }],
    };
    const agent = loadSpec(spec, options);
    spec.limits.requests = 0;
    const { pending, state } = await agent.run('Go.');
    const result = await agent.run({ answers: [{ type: 'approve', id: pending[0].id }] }, { state });
    expect([agent.name, agent.config.limits, result.output]).toEqual(['calculator', { requests: 2 }, { total: 12 }]);
    expect(model.requests[0].temperature).toBe(0);
    expect(model.requests[0].messages[0]).toMatchObject({ role: 'system', content: 'Calculate.' });
  });

  test.each([
    ['math', 8],
    ['tenfold', 40],
  ])('takes the bare name of the type %s', async (type, total) => {
    const agent = loadSpec({ model: 'scripted', output: OUTPUT, capabilities: [type] }, host().options);
    expect((await agent.run('Go.')).output).toEqual({ total });
  });

  test('takes functions for models and for a type', () => {
    const { model } = host();
    const math = vi.fn(() => multiply(1));
    const options = { models: (name: string) => (name === 'any' ? model : undefined), capabilities: { math } };
    expect(loadSpec({ model: 'any', capabilities: [{ type: 'math', a: 1 }] }, options).config.model).toBe(model);
    expect(math).toHaveBeenCalledWith({ a: 1 });
    expect(() => loadSpec({ model: 'other' }, options)).toThrow("spec.model is 'other', which is not known.");
  });

  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;

  test.each<[object, string]>([
    [{ model: undefined }, 'spec.model is missing'],
    [{ model: 'constructor' }, "spec.model is 'constructor', which is not known. The choices are: scripted."],
    [{ instuctions: '' }, 'spec.instuctions is not known. The keys are: name, instructions,'],
    [{ instructions: () => '' }, 'spec.instructions is a function'],
    [{ plugins: [] }, 'spec.plugins is not known'],
    [{ limits: { request: 1 } }, 'spec.limits.request is not known'],
    [{ limits: { requests: '5' } }, 'spec.limits.requests must be a whole number'],
    [{ limits: cycle }, 'spec.limits.self is a cycle'],
    [{ instructions: 'a'.repeat(2 ** 20) }, 'spec is larger than the limit of 1048576 bytes'],
    [{ permissions: { 'tool/a/b': 'maybe' } }, "spec.permissions: The permission rule 'tool/a/b' must be"],
    [{ capabilities: ['math'], permissions: { 'tool/mth/*': 'deny' } }, 'spec.permissions: The permission rule'],
    [
      { output: { properties: { a: { requird: [] } } } },
      'spec.output.properties.a.requird is not a JSON Schema keyword',
    ],
    [{ output: { properties: { a: 'string' } } }, 'spec.output.properties.a must be a JSON Schema'],
    [{ output: { type: 'strng' } }, 'spec.output: '],
    [{ output: { $ref: 'file:///schema.json' } }, "spec.output: The agent's output cannot be used"],
    [{ modelSettings: { providerOptions: {} } }, 'spec.modelSettings.providerOptions needs allowProviderOptions'],
    [
      { capabilities: ['math', 'shell'] },
      "spec.capabilities[1] is 'shell', which is not known. The choices are: math,",
    ],
    [{ capabilities: [{ type: 'toString' }] }, "spec.capabilities[0].type is 'toString', which is not known"],
    [{ capabilities: [{ math: {} }] }, 'spec.capabilities[0].type is missing'],
    [
      { capabilities: [{ type: 'math', factr: 2 }] },
      'spec.capabilities[0].factr is not known. The options are: factor',
    ],
    [{ capabilities: [{ type: 'math', tags: [{ name: '', b: 1 }] }] }, 'spec.capabilities[0].tags[0].b is not known'],
    [{ capabilities: [{ type: 'math', factor: '2' }] }, 'spec.capabilities[0].factor is not valid'],
    [{ capabilities: [{ type: 'tenfold', factor: 2 }] }, 'spec.capabilities[0].factor is not known'],
    [{ capabilities: ['broken'] }, 'spec.capabilities[0]: no database'],
    [{ capabilities: ['empty'] }, "spec.capabilities[0] is of the type 'empty', which did not return a capability"],
    [{ capabilities: ['math', 'tenfold'] }, "spec.capabilities: Two capabilities have the id 'math'"],
  ])('refuses bad spec %# with its path', (part, message) => {
    const load = () => loadSpec({ model: 'scripted', ...part }, host().options);
    expect(load).toThrow(RunchartError);
    expect(load).toThrow(message);
  });

  test('makes no capability until every item has been checked', () => {
    const { create, options } = host();
    expect(() => loadSpec({ model: 'scripted', capabilities: ['math', 'shell'] }, options)).toThrow('shell');
    expect(create).not.toHaveBeenCalled();
  });

  test('passes provider options on when the host allows them', () => {
    const modelSettings = { providerOptions: { openai: { store: false } } };
    const agent = loadSpec({ model: 'scripted', modelSettings }, { ...host().options, allowProviderOptions: true });
    expect(agent.config.modelSettings).toEqual(modelSettings);
  });
});
