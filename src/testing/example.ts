import { createRequire } from 'node:module';
import { isObject, type Json, type JsonObject } from '../base/json.ts';

const FORMATS: Record<string, string> = {
  email: 'a@example.com',
  uri: 'https://example.com/',
  url: 'https://example.com/',
  uuid: '00000000-0000-4000-8000-000000000000',
  date: '2000-01-01',
  time: '00:00:00',
  'date-time': '2000-01-01T00:00:00Z',
  duration: 'P1D',
  ipv4: '192.0.2.1',
  ipv6: '2001:db8::1',
  hostname: 'example.com',
};

/** Follows a local `$ref`, and folds `allOf` into the schema. */
export function resolve(schema: unknown, root: JsonObject): JsonObject {
  if (!isObject(schema)) return {};
  const { $ref, allOf, ...own } = schema as JsonObject;
  const path = typeof $ref === 'string' ? $ref.split('/').slice(1) : undefined;
  const target = path?.reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), root);
  const parts = [...(target ? [target] : []), ...(Array.isArray(allOf) ? allOf : [])].map((part) =>
    resolve(part, root),
  );
  if (parts.length === 0) return own;
  const all = [...parts, own];
  const merged = Object.assign({}, ...all);
  if (merged.properties) merged.properties = Object.assign({}, ...all.map((part) => part.properties));
  return { ...merged, required: all.flatMap((part) => part.required ?? []) };
}

/** The least and the greatest number that a schema allows. */
export function rangeOf(schema: JsonObject): [number, number] {
  const {
    minimum,
    maximum,
    exclusiveMinimum: above,
    exclusiveMaximum: below,
  } = schema as Record<string, number | undefined>;
  const gap =
    schema.type === 'integer' ? 1 : Math.min(1, ((maximum ?? below ?? Infinity) - (minimum ?? above ?? -Infinity)) / 4);
  const least = Math.max(minimum ?? -Infinity, (above ?? -Infinity) + gap);
  const most = Math.min(maximum ?? Infinity, (below ?? Infinity) - gap);
  return schema.type === 'integer' ? [Math.ceil(least), Math.floor(most)] : [least, most];
}

function textFor({ pattern, minLength = 0, maxLength = Infinity }: JsonObject): string {
  const plain = 'a'.padEnd(Number(minLength), 'a').slice(0, Number(maxLength));
  if (typeof pattern !== 'string') return plain;
  const fc: typeof import('fast-check') = createRequire(import.meta.url)('fast-check');
  try {
    const texts = fc.sample(fc.stringMatching(new RegExp(pattern)), { seed: 1, numRuns: 50 });
    return texts.find(({ length }) => length >= Number(minLength) && length <= Number(maxLength)) ?? plain;
  } catch {
    return plain; // Lookarounds and back-references cannot be generated. The schema's `examples` can stand in.
  }
}

const MAX_NESTING = 8;

/** A small value that fits a JSON Schema. */
export function exampleOf(given: unknown, root = given as JsonObject, depth = 0): Json {
  const schema = resolve(given, root);
  const inner = (part: unknown): Json => exampleOf(part, root, depth + 1);
  const [listed] = [schema.enum, schema.examples].flatMap((values) => (Array.isArray(values) ? values : []));
  for (const value of [schema.const, schema.default, listed]) if (value !== undefined) return value;
  const variants = schema.anyOf ?? schema.oneOf;
  if (depth > 2 * MAX_NESTING) return null;
  if (Array.isArray(variants)) return inner(variants.at(depth > MAX_NESTING ? -1 : 0));

  switch ([schema.type ?? (schema.properties && 'object')].flat()[0]) {
    case 'object': {
      const properties = (schema.properties ?? {}) as JsonObject;
      return Object.fromEntries(
        ((schema.required ?? []) as string[]).map((key) => [
          key,
          inner(properties[key] ?? schema.additionalProperties),
        ]),
      );
    }
    case 'array': {
      const tuple = schema.prefixItems ?? schema.items;
      return Array.isArray(tuple)
        ? tuple.map(inner)
        : Array.from({ length: Number(schema.minItems ?? 0) }, () => inner(schema.items));
    }
    case 'integer':
    case 'number': {
      const [least, most] = rangeOf(schema);
      const step = Number(schema.multipleOf ?? 0);
      const near = Math.min(Math.max(1, least), most);
      return step ? Math.min(Math.ceil(near / step), Math.floor(most / step)) * step : near;
    }
    case 'boolean':
      return false;
    case 'null':
      return null;
    default:
      return FORMATS[String(schema.format)] ?? textFor(schema);
  }
}
