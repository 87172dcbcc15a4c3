// Validation by raw JSON Schema. The validator interprets a schema, so it works where `eval` is forbidden.
import type { OutputUnit, Schema } from '@cfworker/json-schema';
import { asJson, copyJson, isObject } from '../base/json.ts';
import { loadValidator } from '../base/on-demand.cjs';
import { checkKeywordValues, SCHEMAS } from './keywords.ts';
import { unicodePattern } from './unicode-pattern.ts';
import type { JsonSchema, SchemaIssue, Validation } from './validation.ts';

/** Every part of a schema, by its address. */
type Parts = Readonly<Record<string, Schema | boolean>>;

/** Where the validator notes the address that each kind of reference leads to. */
const ADDRESSES = new Map([
  ['$ref', '__absolute_ref__'],
  ['$dynamicRef', '__absolute_dynamic_ref__'],
  ['$recursiveRef', '__absolute_recursive_ref__'],
]);

/** Their errors say only that something inside failed, which has an error of its own. */
const WRAPPERS = new Set([
  ...ADDRESSES.keys(),
  ...['properties', 'patternProperties', 'additionalProperties', 'unevaluatedProperties'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'allOf'],
]);

/** Rewrites what draft-04, OpenAPI and other languages' patterns spell differently. */
function respell(schema: Schema): void {
  for (const [flag, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (schema[flag] === true && bound in schema) schema[flag] = schema[bound];
    else if (typeof schema[flag] === 'boolean') delete schema[flag];
  }
  if (schema.nullable === true && schema.type) schema.type = [schema.type, 'null' as const].flat();
  if (typeof schema.pattern === 'string') schema.pattern = unicodePattern(schema.pattern);
  if (isObject(schema.patternProperties)) {
    const respelt: Record<string, Schema | boolean> = Object.create(null);
    for (const [pattern, each] of Object.entries(schema.patternProperties)) {
      const key = unicodePattern(pattern);
      respelt[key] = key in respelt ? { allOf: [respelt[key], each] as Schema[] } : each;
    }
    schema.patternProperties = respelt;
  }
}

/** What a keyword holds or, if it is a reference, what it leads to. */
function under(schema: Schema, keyword: string, parts: Parts): unknown {
  const address = ADDRESSES.get(keyword);
  if (address === undefined || typeof schema[keyword] !== 'string') return schema[keyword];
  const target = parts[schema[address]];
  if (target === undefined) throw new Error(`the ${keyword} '${schema[keyword]}' leads to nothing in the schema`);
  return target;
}

const schemasUsedBy = (schema: Schema, parts: Parts): unknown[] =>
  Object.keys(schema).flatMap((keyword) => {
    if (SCHEMAS.has(keyword) || ADDRESSES.has(keyword)) return under(schema, keyword, parts);
    return /^(properties|patternProperties|dependentSchemas|dependencies)$/.test(keyword)
      ? Object.values(schema[keyword])
      : [];
  });

const stepsOf = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'));

function wordsFor({ keyword, keywordLocation, error }: OutputUnit, root: Schema, parts: Parts): string {
  if (keyword === 'false') return 'is not allowed';
  if (keyword !== 'pattern') return error.replace(/\.$/, '');
  const pattern = stepsOf(keywordLocation).reduce<unknown>((at, step) => under(Object(at), step, parts), root);
  return `must match the pattern ${pattern ?? 'that the schema gives'}`;
}

/**
 * Throws for a schema that cannot be checked. Every keyword counts whichever draft `$schema` names, because the model is
 * shown them all and servers often name one draft and write another.
 */
export function compileJsonSchema(given: JsonSchema): (value: unknown) => Validation {
  const { dereference, Validator } = loadValidator();
  const root: Schema = copyJson(given);
  const parts = dereference(root);
  const all = Object.values(parts).filter((part) => typeof part === 'object');
  for (const part of all) delete part.$schema;
  // With no draft it takes the keywords of them all, except for `$dynamicRef`.
  const draft = all.some((part) => '$dynamicRef' in part) ? '2020-12' : undefined;
  const validator = new Validator(root, { draft, shortCircuit: false });

  // A fault in a definition that nothing refers to does no harm.
  const used = new Set([root, ...all.filter((part) => '$dynamicAnchor' in part)]);
  for (const schema of used) {
    respell(schema);
    checkKeywordValues(schema);
    for (const inner of schemasUsedBy(schema, parts)) if (isObject(inner)) used.add(inner);
  }

  const issueOf = (unit: OutputUnit): SchemaIssue => ({
    path: stepsOf(unit.instanceLocation),
    message: wordsFor(unit, root, parts),
  });
  return (value) => {
    const { valid, errors } = validator.validate(asJson(value));
    return valid ? { value } : { issues: errors.filter(({ keyword }) => !WRAPPERS.has(keyword)).map(issueOf) };
  };
}
