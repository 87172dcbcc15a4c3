// A tool's schema in the form that a provider takes. Arguments are still validated by the schema as it was written.
import { canonical, isObject, type Json, type JsonObject } from '../base/json.ts';
import type { Dialect } from './dialect.ts';
import { admitsNull } from './nulls.ts';
import { branchesOf, COMBINERS, propertiesOf, requiredOf, schemasIn, targetOf } from './schema-parts.ts';
import type { ToolDeclaration } from './spec.ts';

const mapValues = (object: JsonObject, change: (value: JsonObject, key: string) => Json): JsonObject =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value as JsonObject, key)]));

/** The properties that every value of the schema has. */
function alwaysRequired(schema: JsonObject, root: JsonObject, above: readonly JsonObject[] = []): string[] {
  if (above.includes(schema)) return [];
  const of = (inner: JsonObject): string[] => alwaysRequired(inner, root, [...above, schema]);
  const shared = [schema.anyOf, schema.oneOf].flatMap((list) => {
    const [first = [], ...rest] = schemasIn(list).map(of);
    return first.filter((key) => rest.every((keys) => keys.includes(key)));
  });
  const joined = [...schemasIn(schema.allOf), ...schemasIn([targetOf(schema, root)])].flatMap(of);
  return [...new Set([...requiredOf(schema), ...shared, ...joined])];
}

/** Providers refuse a union at the root, so it becomes one object with every variant's properties, and a description. */
function flattened(schema: JsonObject): JsonObject {
  const { anyOf, oneOf, allOf, ...rest } = schema;
  if (!(anyOf ?? oneOf ?? allOf)) return schema;
  const forms = new Map<string, Map<string, JsonObject>>();
  for (const branch of branchesOf([schema], schema)) {
    for (const [key, property] of Object.entries(propertiesOf(branch)))
      forms.set(key, (forms.get(key) ?? new Map()).set(canonical(property), property));
  }
  const properties = [...forms].map(([key, each]) => [
    key,
    each.size > 1 ? { anyOf: [...each.values()] } : [...each.values()][0],
  ]);
  const rule = JSON.stringify({ anyOf, oneOf, allOf });
  const flat = {
    ...rest,
    description: `${rest.description ?? ''}\nThe arguments must also fit this schema: ${rule}`.trim(),
    properties: Object.fromEntries(properties),
    required: alwaysRequired(schema, schema),
  };
  const intoVariant = /"\$ref":"#\/(?=(any|one|all)Of\/)/g;
  if (JSON.stringify(flat).search(intoVariant) < 0) return flat;
  const $defs = { ...(rest.$defs as JsonObject), variants: JSON.parse(rule) };
  return JSON.parse(JSON.stringify({ ...flat, $defs }).replace(intoVariant, '$&$$defs/variants/'));
}

/** Strict mode takes only closed objects. OpenAI's also has no optional properties, so `null` stands for leaving one out. */
function closed(schema: JsonObject, root: JsonObject, requiresAll: boolean): JsonObject {
  if (!isObject(schema)) return schema;
  const close = (inner: JsonObject): JsonObject => closed(inner, root, requiresAll);
  const { oneOf, ...rest } = schema;
  const result = mapValues(oneOf && !rest.anyOf ? { ...rest, anyOf: oneOf } : schema, (value, key) => {
    if (key === 'items' || COMBINERS.some((name) => name === key))
      return Array.isArray(value) ? value.map(close) : close(value);
    return key === 'properties' || key === 'definitions' || key === '$defs' ? mapValues(value, close) : value;
  });
  if (!isObject(schema.properties)) return result;
  if (!requiresAll) return { additionalProperties: false, ...result };
  const properties = mapValues(propertiesOf(result), (property, key) =>
    requiredOf(schema).includes(key) || admitsNull(property, root) ? property : { anyOf: [property, { type: 'null' }] },
  );
  return { additionalProperties: false, ...result, properties, required: Object.keys(properties) };
}

function fitTool(tool: ToolDeclaration, isOpenAi: boolean): ToolDeclaration {
  if (tool.type !== 'function') return tool;
  const flat = flattened(tool.inputSchema);
  const inputSchema = tool.strict ? closed(flat, flat, isOpenAi) : flat;
  return inputSchema === tool.inputSchema ? tool : { ...tool, inputSchema };
}

const fitted = { openAi: new WeakMap<object, ToolDeclaration>(), other: new WeakMap<object, ToolDeclaration>() };

export function fitTools(tools: readonly ToolDeclaration[], { isOpenAi }: Dialect): ToolDeclaration[] {
  const known = isOpenAi ? fitted.openAi : fitted.other;
  return tools.map((tool) => {
    if (!known.has(tool)) known.set(tool, fitTool(tool, isOpenAi));
    return known.get(tool) as ToolDeclaration;
  });
}
