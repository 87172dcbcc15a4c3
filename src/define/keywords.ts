// The keywords of JSON Schema, and the checks that a schema uses them as it should.
import { isObject } from '../base/json.ts';
import type { JsonSchema } from './validation.ts';

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

// The keywords of JSON Schema, draft-07 to 2020-12, by what their values hold.
export const SCHEMAS =
  words(`additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf
  prefixItems propertyNames then unevaluatedItems unevaluatedProperties`);
export const NAMED_SCHEMAS = words('$defs definitions dependentSchemas patternProperties properties');
export const DATA =
  words(`$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema const
  contentEncoding contentMediaType default dependencies dependentRequired deprecated description enum examples
  exclusiveMaximum exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties minContains minimum
  minItems minLength minProperties multipleOf nullable pattern readOnly required title type uniqueItems writeOnly`);

/**
 * JSON Schema ignores what it does not know, so another library's schema, or a bare list of fields, would be taken for
 * one that lets everything through.
 */
export function checkKeywordsExist(schema: unknown): asserts schema is JsonSchema {
  const prototype = isObject(schema) && Object.getPrototypeOf(schema);
  const isPlain = prototype === null || (prototype && Object.getPrototypeOf(prototype) === null);
  if (!isPlain || Object.values(schema as object).some((value) => typeof value === 'function'))
    throw new Error('it is neither JSON Schema nor a Standard Schema');
  const keys = Object.keys(schema as object).filter((key) => !key.startsWith('x-'));
  if (keys.length > 0 && !keys.some((key) => SCHEMAS.has(key) || NAMED_SCHEMAS.has(key) || DATA.has(key)))
    throw new Error(`'${keys[0]}' is not a keyword. Put fields under { type: 'object', properties }`);
}

type Rule = readonly [keywords: ReadonlySet<string>, what: string, holds: (value: unknown) => boolean];

const TYPES = words('array boolean integer null number object string');

const isSchema = (value: unknown): boolean => typeof value === 'boolean' || isObject(value);
const isSchemas = (value: unknown): boolean => Array.isArray(value) && value.every(isSchema);
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === 'string');
const isMapOf = (holds: Rule[2]) => (value: unknown) => isObject(value) && Object.values(value).every(holds);

/** The first that lists a keyword applies. */
const RULES: readonly Rule[] = [
  [
    words('type'),
    `among ${[...TYPES].join(', ')}`,
    (value) => [value].flat().every((type) => TYPES.has(type as string)),
  ],
  [
    words(`exclusiveMaximum exclusiveMinimum maxContains maximum maxItems maxLength maxProperties minContains minimum
      minItems minLength minProperties multipleOf`),
    'a number',
    (value) => typeof value === 'number',
  ],
  [words('$dynamicRef $recursiveRef $ref format pattern'), 'a string', (value) => typeof value === 'string'],
  [words('uniqueItems'), 'true or false', (value) => typeof value === 'boolean'],
  [words('enum'), 'a list', Array.isArray],
  [words('required'), 'a list of names', isNames],
  [words('dependentRequired'), 'an object of lists of names', isMapOf(isNames)],
  [words('dependencies'), 'an object of schemas or lists of names', isMapOf((each) => isSchema(each) || isNames(each))],
  [words('items'), 'a schema or a list of schemas', (value) => isSchema(value) || isSchemas(value)],
  [words('allOf anyOf oneOf prefixItems'), 'a list of schemas', isSchemas],
  [SCHEMAS, 'a schema', isSchema],
  [NAMED_SCHEMAS, 'an object of schemas', isMapOf(isSchema)],
];

/** A keyword with the wrong kind of value, such as `maximum: 'ten'`, would check nothing. */
export function checkKeywordValues(schema: JsonSchema): void {
  for (const [keyword, value] of Object.entries(schema)) {
    const [, what, holds] = RULES.find(([keywords]) => keywords.has(keyword)) ?? [];
    if (holds?.(value) === false)
      throw new Error(`'${keyword}' must be ${what}, but is ${JSON.stringify(value).slice(0, 100)}`);
  }
}
