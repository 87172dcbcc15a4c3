import { isObject, type JsonObject } from '../base/json.ts';

export const COMBINERS = ['anyOf', 'oneOf', 'allOf'] as const;

export const schemasIn = (list: unknown): JsonObject[] =>
  (Array.isArray(list) ? list.filter(isObject) : []) as JsonObject[];

export const propertiesOf = ({ properties }: JsonObject): Record<string, JsonObject> =>
  (isObject(properties) ? properties : {}) as Record<string, JsonObject>;

export const requiredOf = ({ required }: JsonObject): string[] => (Array.isArray(required) ? required : []);

/** What a schema's `$ref` points at, if that is inside `root`. */
export function targetOf({ $ref }: JsonObject, root: JsonObject): JsonObject | undefined {
  if (typeof $ref !== 'string' || !/^#(\/|$)/.test($ref)) return undefined;
  let target: unknown = root;
  for (const step of $ref.split('/').slice(1))
    target = (target as JsonObject | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')];
  return isObject(target) ? (target as JsonObject) : undefined;
}

/** A schema and every schema that it combines or refers to, but for those that `fits` turns down. */
export function branchesOf(
  schemas: readonly JsonObject[],
  root: JsonObject,
  fits: (schema: JsonObject) => boolean = () => true,
): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  for (const schema of found) {
    const inner = [targetOf(schema, root), ...COMBINERS.flatMap((key) => schemasIn(schema[key]))];
    for (const each of inner) if (each && fits(each)) found.add(each);
  }
  return [...found];
}
