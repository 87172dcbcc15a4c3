import { isObject, type Json, type JsonObject } from '../base/json.ts';
import { withoutStrayNulls } from '../model/nulls.ts';
import type { CallSettings, ToolDeclaration } from '../model/spec.ts';
import { type Schema, type Validator, validatorOf } from './schema.ts';

export const OUTPUT_TOOL = 'final_output';

/** How an agent asks for structured output. */
export interface OutputSpec {
  readonly validate: Validator['validate'];
  /** The schema's root is not an object, so the model gives `{ value }`. */
  readonly wrapped: boolean;
  readonly tool: ToolDeclaration | undefined;
  readonly responseFormat: CallSettings['responseFormat'];
}

function mapObjects(value: Json | undefined, change: (object: JsonObject) => JsonObject): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => mapObjects(item, change) as Json);
  if (!isObject(value)) return value;
  return change(Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapObjects(item, change)])));
}

function wrap({ $schema, ...schema }: JsonObject): JsonObject {
  const value = mapObjects(schema, (node) =>
    typeof node.$ref === 'string' && /^#(\/|$)/.test(node.$ref)
      ? { ...node, $ref: `#/properties/value${node.$ref.slice(1)}` }
      : node,
  );
  return { ...($schema && { $schema }), type: 'object', properties: { value }, required: ['value'] };
}

/** OpenAI's native output is strict, and takes only closed objects. */
const closed = (schema: JsonObject): JsonObject =>
  mapObjects(schema, (node) =>
    node.type === 'object' ? { additionalProperties: false, ...node } : node,
  ) as JsonObject;

export function outputSpecOf(schema: Schema, mode: 'tool' | 'native'): OutputSpec {
  const { jsonSchema, validate: validateAsGiven } = validatorOf(schema, "The agent's output");
  const validate: Validator['validate'] = (value) => validateAsGiven(withoutStrayNulls(value, jsonSchema));
  const wrapped = jsonSchema.type !== 'object';
  const inputSchema = wrapped ? wrap(jsonSchema) : jsonSchema;
  if (mode === 'native') {
    return {
      validate,
      wrapped,
      tool: undefined,
      responseFormat: { type: 'json', name: 'output', schema: closed(inputSchema) },
    };
  }
  const description =
    'Give your final answer by calling this tool, alone, once all other work is done. It ends your turn.';
  return {
    validate,
    wrapped,
    tool: { type: 'function', name: OUTPUT_TOOL, description, inputSchema },
    responseFormat: undefined,
  };
}
