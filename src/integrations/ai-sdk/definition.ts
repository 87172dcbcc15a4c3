// Which parts of an `ai` tool runchart honours. Any other is refused by name.
import { RunchartError } from '../../base/errors.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Definition } from './types.ts';

const SHAPE: Shape = {
  type: is.oneOf('function', 'dynamic', 'provider'),
  description: is.text,
  inputSchema: is.anything,
  outputSchema: is.anything,
  contextSchema: is.anything,
  inputExamples: is.list,
  providerOptions: is.object,
  strict: is.boolean,
  replay: is.oneOf('never', 'safe'),
  needsApproval: is.orFunction(is.boolean),
  execute: is.function,
  toModelOutput: is.function,
  onInputAvailable: is.function,
  // Labels for an application's own pages. `ai` does not send them to the model or act on them either.
  title: is.string,
  metadata: is.object,
  _meta: is.object,
  // A provider's tool.
  id: is.string,
  args: is.object,
  isProviderExecuted: is.boolean,
  supportsDeferredResults: is.boolean,
};

const DELTAS = "Take it out, and read the Run's 'call-delta' events";

const REMEDIES: { readonly [key: string]: string } = {
  onInputStart: DELTAS,
  onInputDelta: DELTAS,
  deferLoading: 'Take it out, and put the tool in a capability with `deferred: true`',
  experimental_toolCaller: 'Only the model calls tools, so give it those tools directly',
  parameters: 'Rename it to `inputSchema`, as `ai` 5 did',
};

export function refuse(name: string, problem: string): never {
  throw new RunchartError('invalid_definition', `fromAiTools(): the tool '${name}' ${problem}.`);
}

export function readDefinition(name: string, given: object): Definition {
  if (Symbol.for('vercel.ai.toolSearch') in given)
    refuse(name, 'is a toolSearch(). Take it out: a capability with `deferred: true` brings its own search');
  for (const [key, remedy] of Object.entries(REMEDIES))
    if (Reflect.get(given, key)) refuse(name, `has \`${key}\`, which runchart cannot honour. ${remedy}`);
  const rest = Object.entries(given).filter(([key, value]) => value != null && !Object.hasOwn(REMEDIES, key));
  const definition = Object.fromEntries(rest);
  checkOptions('invalid_definition', `fromAiTools(): ${name}`, definition, SHAPE);
  return definition;
}

/** A schema of `ai` may be lazy: a function that gives it. ArkType's schemas are functions too. */
export const schemaOf = (given: unknown): unknown =>
  typeof given === 'function' && !('~standard' in given) ? given() : given;
