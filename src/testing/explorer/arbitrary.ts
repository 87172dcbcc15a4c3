import type { Arbitrary } from 'fast-check';
import type { JsonObject } from '../../base/json.ts';
import { exampleOf, rangeOf, resolve } from '../example.ts';

type FastCheck = typeof import('fast-check');

/** Thresholds are round numbers, and bugs sit on them or one away. */
const ROUND = [0, 1, 10, 20, 50, 100, 200, 500, 1000, 10_000].flatMap((round) => [round, round - 1, round + 1]);

function numberOf(fc: FastCheck, schema: JsonObject): Arbitrary<number> {
  const [least, most] = rangeOf(schema);
  const near = [exampleOf(schema) as number, ...ROUND, least, most].filter(
    (value) => value >= least && value <= most && Number.isFinite(value),
  );
  const [min, max] = [Math.ceil(Math.max(least, -1e6)), Math.floor(Math.min(most, 1e6))];
  const listed = fc.constantFrom(exampleOf(schema) as number, ...near);
  return min <= max
    ? fc.oneof({ arbitrary: listed, weight: 3 }, { arbitrary: fc.integer({ min, max }), weight: 1 })
    : listed;
}

const MAX_NESTING = 4;

/** Values that fit a JSON Schema, as a rule. One that does not is simply a model's mistake, which is worth trying. */
export function arbitraryOf(fc: FastCheck, given: unknown, root = given as JsonObject, depth = 0): Arbitrary<unknown> {
  const schema = resolve(given, root);
  const inner = (part: unknown): Arbitrary<unknown> => arbitraryOf(fc, part, root, depth + 1);
  const example = fc.constant(exampleOf(schema, root));
  const listed = schema.enum ?? schema.examples;
  const variants = schema.anyOf ?? schema.oneOf;
  if (depth > MAX_NESTING || schema.const !== undefined) return example;
  if (Array.isArray(listed) && listed.length > 0) return fc.constantFrom(...listed);
  if (Array.isArray(variants) && variants.length > 0) return fc.oneof(...variants.map(inner));

  switch (schema.type) {
    case 'object': {
      const properties = Object.entries((schema.properties ?? {}) as JsonObject);
      const requiredKeys = properties
        .map(([key]) => key)
        .filter((key) => (schema.required as string[] | undefined)?.includes(key));
      return fc.record(Object.fromEntries(properties.map(([key, property]) => [key, inner(property)])), {
        requiredKeys,
      });
    }
    case 'array': {
      const minLength = Number(schema.minItems ?? 0);
      if (schema.prefixItems || Array.isArray(schema.items)) return example;
      return fc.array(inner(schema.items), {
        minLength,
        maxLength: Math.min(Number(schema.maxItems ?? Infinity), minLength + 3),
      });
    }
    case 'integer':
    case 'number':
      return numberOf(fc, schema);
    case 'boolean':
      return fc.boolean();
    case 'string':
      return schema.format || schema.pattern
        ? example
        : fc.oneof(example, fc.string({ minLength: Number(schema.minLength ?? 0) }));
    default:
      return example;
  }
}
