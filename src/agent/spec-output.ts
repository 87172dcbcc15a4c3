import { isObject } from '../base/json.ts';
import { refuseAt } from './spec-path.ts';

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

// The keywords of JSON Schema, draft-07 to 2020-12, by what their values hold.
const SCHEMAS = words(`additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf
  prefixItems propertyNames then unevaluatedItems unevaluatedProperties`);
const NAMED_SCHEMAS = words('$defs definitions dependentSchemas patternProperties properties');
const DATA = words(`$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema const
  contentEncoding contentMediaType default dependencies dependentRequired deprecated description enum examples
  exclusiveMaximum exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties minContains minimum
  minItems minLength minProperties multipleOf nullable pattern readOnly required title type uniqueItems writeOnly`);

/** JSON Schema ignores a keyword that it does not know, so a misspelt `required` would check nothing. */
export function checkKeywords(path: string, schema: unknown): void {
  if (typeof schema === 'boolean') return;
  if (!isObject(schema)) refuseAt(path, 'must be a JSON Schema, such as { type: string }');
  for (const [key, value] of Object.entries(schema)) {
    const here = `${path}.${key}`;
    if (NAMED_SCHEMAS.has(key)) {
      if (!isObject(value)) refuseAt(here, 'must be an object');
      for (const [name, item] of Object.entries(value)) checkKeywords(`${here}.${name}`, item);
    } else if (!SCHEMAS.has(key)) {
      if (!DATA.has(key) && !key.startsWith('x-')) refuseAt(here, 'is not a JSON Schema keyword');
    } else if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) checkKeywords(`${here}[${index}]`, item);
    } else checkKeywords(here, value);
  }
}
