import type { Ajv, ErrorObject, Options } from 'ajv';
import { isObject } from '../base/json.ts';
import type { JsonSchema, SchemaIssue, Validation } from './validation.ts';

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

const OPTIONS: Options = { strict: false, meta: false, validateSchema: false, allErrors: true, logger: false };

function issueOf({ instancePath, message = 'is invalid', params }: ErrorObject): SchemaIssue {
  const detail = params.additionalProperty ?? params.allowedValues;
  return {
    path: instancePath.split('/').slice(1),
    message: detail === undefined ? message : `${message}: ${JSON.stringify(detail)}`,
  };
}

/** Validates by raw JSON Schema. Ajv is loaded only by programs that have one. */
export function compileJsonSchema({ $schema, $async: _, ...schema }: JsonSchema): (value: unknown) => Validation {
  const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);

  function compile(dialect: 'ajv' | 'ajv/dist/2019' | 'ajv/dist/2020') {
    // An instance for each schema, because one keeps all that it has compiled and refuses a repeated `$id`.
    const ajv: Ajv = new (require(dialect))(OPTIONS);
    require('ajv-formats')(ajv);
    return ajv.compile(schema);
  }

  // With no dialect named, a list under `items` is the one sign of draft-07 that 2020-12 would refuse.
  const named = String($schema);
  const isDraft7 = $schema === undefined ? JSON.stringify(schema).includes('"items":[') : /draft-0\d/.test(named);
  const validate = compile(isDraft7 ? 'ajv' : named.includes('2019-09') ? 'ajv/dist/2019' : 'ajv/dist/2020');
  return (value) => (validate(value) ? { value } : { issues: (validate.errors ?? []).map(issueOf) });
}
