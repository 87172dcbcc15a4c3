import { resolve } from 'node:path';
import { type Bindings, type CapabilityCatalog, type JsonObject, RunchartError } from 'runchart';
import { documentTools, localConverter } from 'runchart/documents';
import { environmentTools, localEnvironment, sandboxEnvironment } from 'runchart/environment';
import { type McpConfig, mcp } from 'runchart/mcp';
import { httpWeb, webTools } from 'runchart/web';
import { z } from 'zod';
import { isObject } from '../../src/base/json.ts';

function variable(_: string, name: string): string {
  const value = process.env[name];
  if (typeof value === 'string' && value !== '') return value;
  throw new RunchartError('missing_dependency', `It needs ${name}. Set it in the environment.`);
}

/** Fills in `${NAME}` in the values of `env` and `headers`, so that a spec need hold no secret. */
function withVariables(options: JsonObject): JsonObject {
  const fill = (value: unknown) => (typeof value === 'string' ? value.replace(/\$\{(\w+)\}/g, variable) : value);
  const filled = Object.entries(options).map(([key, values]) =>
    (key === 'env' || key === 'headers') && isObject(values)
      ? [key, Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fill(value)]))]
      : [key, values],
  );
  return Object.fromEntries(filled);
}

const ENVIRONMENT = z.looseObject({ root: z.string().min(1), sandbox: z.boolean().default(true) });

/**
 * The built-in capabilities, for a spec whose relative paths start from `folder`. Naming one also fills in the
 * bindings that it needs.
 */
export function builtInCatalog(folder: string): { capabilities: CapabilityCatalog; bindings: Bindings } {
  const bindings: { -readonly [Key in keyof Bindings]: Bindings[Key] } = {};
  const capabilities: CapabilityCatalog = {
    mcp(given) {
      const options = withVariables(given);
      const { command, cwd = '.' } = options;
      const place = command !== undefined && typeof cwd === 'string' && { cwd: resolve(folder, cwd) };
      // `mcp` checks its options, as do the others below.
      return mcp({ ...options, ...place } as McpConfig);
    },
    environment: {
      options: ENVIRONMENT,
      create({ root, sandbox, ...rest }: z.infer<typeof ENVIRONMENT>) {
        const options = { ...withVariables(rest as JsonObject), root: resolve(folder, root) };
        bindings.environment = sandbox ? sandboxEnvironment(options) : localEnvironment(options);
        return environmentTools();
      },
    },
    web(options) {
      bindings.web = httpWeb(options);
      return webTools();
    },
    documents(options) {
      bindings.documentConverter = localConverter();
      return documentTools(options);
    },
  };
  return { capabilities, bindings };
}
