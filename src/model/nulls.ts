// Models that were trained on strict schemas write `null` for an argument that they mean to leave out.
import { isObject, type JsonObject } from '../base/json.ts';
import { branchesOf, propertiesOf, requiredOf, schemasIn, targetOf } from './schema-parts.ts';

const holdsNull = (value: unknown): boolean =>
  value === null || (typeof value === 'object' && Object.values(value).some(holdsNull));

/** In doubt it does, and the validator decides. */
export function admitsNull(schema: JsonObject, root: JsonObject, above: readonly JsonObject[] = []): boolean {
  if (!isObject(schema) || above.includes(schema) || schema.nullable === true) return true;
  const admits = (inner: JsonObject): boolean => admitsNull(inner, root, [...above, schema]);
  const target = targetOf(schema, root);
  return (
    [schema.type ?? 'null'].flat().includes('null') &&
    (schema.const ?? null) === null &&
    (!Array.isArray(schema.enum) || schema.enum.includes(null)) &&
    [schema.anyOf, schema.oneOf].every((list) => list === undefined || schemasIn(list).some(admits)) &&
    schemasIn(schema.allOf).every(admits) &&
    (target === undefined || admits(target))
  );
}

/** Whether no constant of this variant of a union rules the value out. */
const mayDescribe = (schema: JsonObject, value: Record<string, unknown>): boolean =>
  Object.entries(propertiesOf(schema)).every(
    ([key, property]) => typeof property.const !== 'string' || (value[key] ?? property.const) === property.const,
  );

function prune(value: unknown, schemas: readonly JsonObject[], root: JsonObject): unknown {
  if (schemas.length === 0 || value === null || !holdsNull(value)) return value;
  const all = branchesOf(schemas, root);
  if (Array.isArray(value)) {
    const itemsAt = (at: number) =>
      all.flatMap(({ items, prefixItems }) =>
        schemasIn([schemasIn(prefixItems)[at] ?? (Array.isArray(items) ? items[at] : items)]),
      );
    return value.map((item, at) => prune(item, itemsAt(at), root));
  }
  const object = value as Record<string, unknown>;
  const fitting = branchesOf(schemas, root, (schema) => mayDescribe(schema, object));
  const entries = Object.entries(object).flatMap(([key, item]) => {
    const declares = (schema: JsonObject): boolean => Object.hasOwn(propertiesOf(schema), key);
    const propertyIn = (schema: JsonObject) => propertiesOf(schema)[key] as JsonObject;
    const own = fitting.filter(declares);
    if (item !== null) {
      const others = schemasIn(fitting.map(({ additionalProperties }) => additionalProperties));
      return [[key, prune(item, own.length > 0 ? own.map(propertyIn) : others, root)]];
    }
    const isStray =
      own.length === 0
        ? all.some(declares)
        : !own.some((schema) => admitsNull(propertyIn(schema), root)) &&
          own.some((schema) => !requiredOf(schema).includes(key));
    return isStray ? [] : [[key, item]];
  });
  return Object.fromEntries(entries);
}

/** The arguments without each `null` that stands for an optional property whose schema has no null. */
export const withoutStrayNulls = (args: unknown, schema: JsonObject): unknown => prune(args, [schema], schema);
