import { z } from 'zod';
import { type Awaitable, isThenable } from '../base/awaitable.ts';
import { messageOf, RunchartError } from '../base/errors.ts';
import { copyJson, isObject, type JsonObject } from '../base/json.ts';
import { compileJsonSchema } from './json-schema.ts';
import { checkKeywordsExist } from './keywords.ts';
import type { JsonSchema, Validation } from './validation.ts';

/** The part of https://standardschema.dev that runchart reads. Zod, ArkType and Valibot all implement it. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly types?: { readonly input: unknown; readonly output: Output } | undefined;
  };
}

/** What `jsonSchema()` and `zodSchema()` of the AI SDK return. */
export interface SdkSchema<Output = unknown> {
  readonly _type: Output;
  readonly jsonSchema: unknown;
  readonly validate?:
    | ((value: unknown) => Awaitable<{ success: true; value: unknown } | { success: false; error: unknown }>)
    | undefined;
}

export type Schema = StandardSchema | SdkSchema | JsonSchema;

/** The type that a schema validates to. Raw JSON Schema carries no type, and gives `Fallback`. */
export type Infer<S, Fallback = unknown> = S extends { readonly '~standard': { readonly types?: infer Types } }
  ? NonNullable<Types> extends { readonly output: infer Output }
    ? Output
    : Fallback
  : S extends SdkSchema<infer Output>
    ? unknown extends Output
      ? Fallback
      : Output
    : Fallback;

/** The type that a schema takes, which differs from `Infer` where it has defaults or transforms. */
export type InferInput<S, Fallback = unknown> = S extends { readonly '~standard': { readonly types?: infer Types } }
  ? NonNullable<Types> extends { readonly input: infer Input }
    ? Input
    : Fallback
  : Infer<S, Fallback>;

export interface Validator {
  readonly jsonSchema: JsonObject;
  validate(value: unknown): Awaitable<Validation>;
}

type Validate = Validator['validate'];

const isStandard = (schema: unknown): schema is StandardSchema =>
  (isObject(schema) || typeof schema === 'function') && '~standard' in schema;

const isZod = (schema: object): schema is z.core.$ZodType => '_zod' in schema;

const isSdk = (schema: object): schema is SdkSchema => Symbol.for('vercel.ai.schema') in schema;

function rawSchemaOf(schema: Exclude<Schema, StandardSchema>): JsonSchema {
  const raw = isSdk(schema) ? schema.jsonSchema : schema;
  if (isThenable(raw)) throw new Error('its JSON Schema is a promise. Await it first');
  checkKeywordsExist(raw);
  return raw;
}

/** The AI SDK's own `validate`, which may change the value. Without one, any value passes. */
export const validateWithSdk =
  (schema: Pick<SdkSchema, 'validate'> | undefined): Validate =>
  async (value) => {
    const result = (await schema?.validate?.(value)) ?? { success: true, value };
    return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
  };

function jsonSchemaOf(schema: Schema): JsonObject {
  if (!isStandard(schema)) return copyJson(rawSchemaOf(schema)) as JsonObject;
  if (isZod(schema)) return copyJson(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' })) as JsonObject;
  const standard = schema['~standard'] as { vendor: string; jsonSchema?: { input(options: object): JsonObject } };
  if (standard.jsonSchema) return copyJson(standard.jsonSchema.input({ target: 'draft-07' }));
  throw new Error(
    `this ${standard.vendor} schema does not implement Standard JSON Schema; convert it with its library`,
  );
}

function validateWith(schema: Schema): Validate {
  if (!isStandard(schema))
    return isSdk(schema) && schema.validate ? validateWithSdk(schema) : compileJsonSchema(rawSchemaOf(schema));
  if (!isZod(schema)) return (value) => schema['~standard'].validate(value);
  // Zod's standard `validate` first tries synchronously, so an async check runs twice and its first rejection is
  // unhandled.
  return (value) =>
    z.safeParseAsync(schema, value).then((result) => (result.success ? { value: result.data } : result.error));
}

const validators = new WeakMap<object, Validator>();

function define<Value>(schema: unknown, what: string, make: (schema: Schema) => Value): Value {
  try {
    if (!isObject(schema) && !isStandard(schema)) throw new Error('it is not a schema');
    const isBareShape = !isStandard(schema) && !isSdk(schema) && Object.values(schema).some(isStandard);
    if (isBareShape) throw new Error('wrap its fields in z.object()');
    return make(schema);
  } catch (error) {
    throw new RunchartError('invalid_definition', `${what} cannot be used as JSON Schema: ${messageOf(error)}.`, {
      cause: error,
    });
  }
}

/** Each schema is converted once, however many tools and Runs use it. */
export function validatorOf(schema: unknown, what: string): Validator {
  return (
    validators.get(schema as object) ??
    define(schema, what, (valid) => {
      const validator = { jsonSchema: jsonSchemaOf(valid), validate: validateWith(valid) };
      validators.set(valid, validator);
      return validator;
    })
  );
}

/** For a schema that no model sees, and that therefore need not be expressible as JSON Schema. */
export const validateOnly = (schema: unknown, what: string): Validate => define(schema, what, validateWith);
