import { isThenable } from '../base/awaitable.ts';
import { copyJson, isObject, type JsonObject } from '../base/json.ts';
import { type Capability, madeBy } from '../define/capability.ts';
import { type StandardSchema, validatorOf } from '../define/schema.ts';
import { allowed, at, refuseAt } from './spec-path.ts';

/** What a spec gets when it names a type. */
export type CapabilityType<Options = unknown> =
  /** This capability, as it is. It takes no options. */
  | Capability
  /** One made from the options in the spec, once the schema has passed them. */
  | { readonly options: StandardSchema<Options>; create(options: Options): Capability }
  /** The same, for a function that checks its options itself. */
  | ((options: JsonObject) => Capability);

export type CapabilityCatalog<Options = Record<string, unknown>> = {
  readonly [Type in keyof Options]: CapabilityType<Options[Type]>;
};

const isCapability = (value: unknown): value is Capability => madeBy('capability')(value) === undefined;

/** Most schemas drop a key that they do not know, which would let a misspelt restriction pass as left out. */
function refuseUnknownKeys(path: string, value: unknown, schema: unknown): void {
  if (!isObject(schema)) return;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) refuseUnknownKeys(`${path}[${index}]`, item, schema.items);
  }
  const { properties, additionalProperties } = schema;
  if (!isObject(value) || !isObject(properties)) return;
  for (const [key, item] of Object.entries(value)) {
    if (Object.hasOwn(properties, key)) refuseUnknownKeys(`${path}.${key}`, item, properties[key]);
    else if (!additionalProperties) {
      refuseAt(`${path}.${key}`, `is not known. The options are: ${Object.keys(properties).join(', ') || 'none'}`);
    }
  }
}

function validOptions(path: string, options: JsonObject, schema: StandardSchema): unknown {
  refuseUnknownKeys(path, options, validatorOf(schema, `The options schema for ${path}`).jsonSchema);
  const result = at(path, () => schema['~standard'].validate(options));
  if (isThenable(result)) refuseAt(path, 'has an asynchronous options schema. Give its type a synchronous one');
  if (result.issues === undefined) return result.value;
  const { path: steps = [], message } = result.issues[0] ?? {};
  const where = steps.map((step) => `.${String(typeof step === 'object' ? step.key : step)}`).join('');
  return refuseAt(`${path}${where}`, `is not valid: ${message}`);
}

/** Checks one item of `capabilities`. The function that it returns makes the capability. */
export function readCapability(path: string, item: unknown, catalog: CapabilityCatalog): () => Capability {
  if (typeof item !== 'string' && !isObject(item))
    refuseAt(path, 'must be the name of a type, or { type, ...options }');
  const { type: name, ...given } = typeof item === 'string' ? { type: item } : (copyJson(item) as JsonObject);
  if (typeof name !== 'string') refuseAt(`${path}.type`, name === undefined ? 'is missing' : 'must be a string');
  const type = allowed(typeof item === 'string' ? path : `${path}.type`, catalog, name);
  if (isCapability(type)) {
    refuseUnknownKeys(path, given, { properties: {} });
    return () => type;
  }
  const options = typeof type === 'function' ? given : validOptions(path, given, type.options);
  return () => {
    const made = at(path, () => (typeof type === 'function' ? type(given) : type.create(options)));
    return isCapability(made) ? made : refuseAt(path, `is of the type '${name}', which did not return a capability`);
  };
}
