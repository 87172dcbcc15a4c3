import type { Ajv, ErrorObject, Options } from 'ajv';
import type { JsonSchema, SchemaIssue, Validation } from './schema.ts';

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
