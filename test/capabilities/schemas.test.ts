import { type } from 'arktype';
import type { Schema } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, text, told } from '../support/agents.ts';

const raw = (v: object, more?: object) => ({ type: 'object', properties: { v }, required: ['v'], ...more });
const DRAFT_7 = { $schema: 'http://json-schema.org/draft-07/schema#' };
const DRAFT_2020 = { $schema: 'https://json-schema.org/draft/2020-12/schema' };
const node: z.ZodType = z.object({ v: z.lazy(() => node).nullable() });

test.each<[string, Schema, good: unknown, bad: unknown, validated?: unknown]>([
  ['zod', z.object({ v: z.int() }), 1, '1'],
  ['zod with a transform', z.object({ v: z.string().transform(Number) }), '1', 1, 1],
  ['zod with an async check', z.object({ v: z.int().refine(async (v) => v > 0) }), 1, 0],
  [
    'a zod union',
    z.discriminatedUnion('v', [z.object({ v: z.literal('a') }), z.object({ v: z.literal('b') })]),
    'a',
    'c',
  ],
  ['recursive zod', node, { v: null }, { v: 1 }],
  ['ArkType', type({ v: 'number > 0' }), 1, 0],
  ['ArkType with a morph', type({ v: 'string.numeric.parse' }), '1', 'x', 1],
  ['JSON Schema', raw({ type: 'integer' }), 1, '1'],
  ['JSON Schema with a format', raw({ type: 'string', format: 'date' }), '2020-02-29', '2021-02-29'],
  ['draft-07', raw({ items: [{ type: 'integer' }] }, DRAFT_7), [1], ['x']],
  ['a tuple with no dialect', raw({ items: [{ type: 'integer' }] }), [1], ['x']],
  ['2020-12', raw({ prefixItems: [{ type: 'integer' }] }, DRAFT_2020), [1], ['x']],
  ['recursive JSON Schema', raw({ anyOf: [{ $ref: '#' }, { type: 'null' }] }), { v: null }, { v: 1 }],
])('arguments are validated by %s', async (_, input, good, bad, validated = good) => {
  const work = spy('work', { input });
  const agent = agentWith([work], [calls(['work', { v: good }], ['work', { v: bad }])]);
  await agent.run('Go.');
  expect(work.runs).toEqual([{ v: validated }]);
  expect(told(agent)[1]).toEqual(text(/invalid: v\b/));
  expect(requestsOf(agent)[0]?.tools).toMatchObject([{ inputSchema: { type: 'object' } }]);
});

test('a key named __proto__ in arguments changes no prototype', async () => {
  const work = spy('work', { input: { type: 'object' }, execute: (args) => args.admin ?? 'no' });
  const agent = agentWith([work], [calls(['work', '{"__proto__":{"admin":true}}'])]);
  await agent.run('Go.');
  expect([told(agent), Reflect.get({}, 'admin')]).toEqual([['no'], undefined]);
});
