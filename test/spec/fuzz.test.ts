import fc from 'fast-check';
import { capability, loadSpec, RunchartError } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';

const VALID = {
  name: 'notes',
  model: 'scripted',
  instructions: 'Take notes.',
  modelSettings: { temperature: 0, stopSequences: ['END'] },
  limits: { requests: 3 },
  retries: { output: 1 },
  permissions: { 'mcp/*': 'deny' },
  outputMode: 'tool',
  output: { type: 'object', properties: { a: { type: 'string', minLength: 1 }, b: { enum: [1] } }, required: ['a'] },
  capabilities: ['plain', { type: 'notes', folder: 'inbox' }],
};

// If any of these strings were ever evaluated, the global would be set.
const CODE = ['', '"', "'", '`', '*/', '")+', '\n'].map((opening) => `${opening};globalThis.specRanCode=1;//`);
const WORDS = [
  ...['__proto__', 'constructor', 'prototype', 'toString', 'hidden', '~standard', 'kind', 'create', 'execute'],
  ...['type', '$id', '$ref', '$comment', 'pattern', 'const', 'required', 'format', 'maximum', 'notes', 'plain', '#'],
];
const word = fc.constantFrom(...WORDS, ...CODE);
const value = fc.oneof(word, fc.jsonValue({ maxDepth: 2 }), fc.dictionary(word, word, { maxKeys: 2 }), fc.array(word));
const edit = fc.record({ place: fc.nat(), key: fc.oneof(fc.nat(), word), value: fc.option(value, { nil: undefined }) });

const containersOf = (node: unknown): object[] =>
  typeof node === 'object' && node !== null ? [node, ...Object.values(node).flatMap(containersOf)] : [];

/** A valid spec with a few keys replaced, added or removed. */
const damaged = fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
  const spec = structuredClone(VALID);
  for (const { place, key, value } of edits) {
    const containers = containersOf(spec);
    const target = containers[place % containers.length];
    const keys = Object.keys(target);
    const name = typeof key === 'number' ? (keys[key % keys.length] ?? '0') : key;
    Object.defineProperty(target, name, { value: structuredClone(value), enumerable: true, configurable: true });
  }
  return JSON.parse(JSON.stringify(spec));
});

test('any data gives a working agent or a refusal with its path, and reaches only what the host allows', async () => {
  const reached: string[] = [];
  const model = functionModel(() => ({ output: { a: 'text', b: 1 } }));
  const hidden = () => reached.push('hidden');
  const inheriting = <Own extends object>(own: Own): Own => Object.assign(Object.create({ hidden }), own);
  const notes = {
    options: z.object({ folder: z.string() }),
    create(options: { folder: string }) {
      if (typeof options.folder !== 'string') reached.push('notes, with bad options');
      return capability({ id: 'notes' });
    },
  };
  const options = {
    models: inheriting({ scripted: model }),
    capabilities: inheriting({ notes, plain: capability({ id: 'plain' }) }),
  };
  const seen = { built: 0, refused: 0 };

  const property = fc.asyncProperty(fc.oneof({ weight: 9, arbitrary: damaged }, fc.anything()), async (data) => {
    let agent: ReturnType<typeof loadSpec>;
    try {
      agent = loadSpec(data, options);
    } catch (error) {
      expect(error).toBeInstanceOf(RunchartError);
      expect(error).toMatchObject({ code: 'invalid_definition', message: expect.stringMatching(/^spec[.[ ]/) });
      expect((error as Error).cause).not.toBeInstanceOf(TypeError);
      seen.refused++;
      return;
    }
    seen.built++;
    expect(agent.config.model).toBe(model);
    expect((await agent.run('Go.')).error?.code).not.toBe('internal');
  });
  await fc.assert(property, { seed: 57, numRuns: 1500 });

  expect(reached).toEqual([]);
  expect('specRanCode' in globalThis).toBe(false);
  expect(Object.keys(Object.prototype)).toEqual([]);
  expect(Math.min(seen.built, seen.refused)).toBeGreaterThan(100);
});
