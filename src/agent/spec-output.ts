import { isObject } from '../base/json.ts';
import { DATA, NAMED_SCHEMAS, SCHEMAS } from '../define/keywords.ts';
import { refuseAt } from './spec-path.ts';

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
