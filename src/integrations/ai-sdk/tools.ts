import { z } from 'zod';
import { RunchartError } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import { providerTool } from '../../define/provider-tool.ts';
import type { Schema } from '../../define/schema.ts';
import { clientTool, EXECUTE_SHAPE, isTool, type Tool, tool } from '../../define/tool.ts';
import { callbacksOf } from './callbacks.ts';
import { readDefinition, refuse, schemaOf } from './definition.ts';
import type { AiTool, AiToolOptions, Definition, OptionsByName, ToolsFrom } from './types.ts';

const { execute: _, ...OPTIONS_SHAPE }: Shape = { ...EXECUTE_SHAPE, description: is.string, context: is.function };

const withoutUndefined = <Value extends object>(value: Value): Value =>
  Object.fromEntries(Object.entries(value).filter(([, each]) => each !== undefined)) as Value;

function inputOf(name: string, { inputSchema = z.object({}) }: Definition): Schema {
  const schema = schemaOf(inputSchema);
  if (isObject(schema) && '_def' in schema && !('_zod' in schema))
    refuse(name, "has a schema of Zod 3. Wrap it in zodSchema() of 'ai', or import z from 'zod/v4'");
  return schema as Schema;
}

/** What has no effect on a tool whose `execute` is elsewhere. */
function checkNotRunHere(name: string, definition: Definition, options: AiToolOptions): void {
  if (definition.toModelOutput)
    refuse(
      name,
      'has `toModelOutput` and no `execute`. Take it out, and answer the call with what the model is to see',
    );
  if (definition.type === 'provider') {
    const key = (['needsApproval', 'onInputAvailable'] as const).find((each) => definition[each]);
    if (key) refuse(name, `has \`${key}\` and no \`execute\`, so its calls never come to this process. Take it out`);
  }
  if (options.context && typeof definition.needsApproval !== 'function' && !definition.onInputAvailable)
    refuse(name, 'has no function that would get the option `context`. Take the option out');
}

function convert(name: string, given: unknown, options: AiToolOptions): Tool {
  if (!isObject(given) || isTool(given)) refuse(name, "must be made by tool() or dynamicTool() of 'ai'");
  const definition = readDefinition(name, given);
  if (!definition.execute) checkNotRunHere(name, definition, options);
  const { description = definition.description ?? '', context: _, ...own } = options;
  const idempotency = own.idempotency ?? (definition.replay === 'safe' ? 'key' : undefined);
  const { permission, execute } = callbacksOf(name, definition, { ...options, idempotency });
  const common = withoutUndefined({ ...own, name, permission, idempotency });

  if (definition.type === 'provider') {
    if (description !== '') refuse(name, 'is described by its provider, and so takes no `description`');
    const { needsApproval: _approval, toModelOutput: _output, ...rest } = definition;
    return providerTool(rest, { ...common, execute });
  }
  if (typeof description !== 'string')
    refuse(name, 'has a function as its `description`. Give it a fixed one with the option `description`');
  const { providerOptions, strict, inputExamples, outputSchema } = definition;
  const config = { ...common, description, input: inputOf(name, definition), providerOptions, strict };
  const made = execute
    ? tool({ ...config, execute })
    : clientTool({ ...config, output: schemaOf(outputSchema) as Schema | undefined });
  return inputExamples ? Object.freeze({ ...made, declaration: { ...made.declaration, inputExamples } }) : made;
}

/**
 * Turns the `tools` of the AI SDK into runchart's. The second argument adds, by name, what the AI SDK has no place for.
 *
 * @example
 * capability({ id: 'shop', tools: fromAiTools({ lookUp, refund }, { lookUp: { idempotency: 'read-only' } }) });
 */
export function fromAiTools<Tools extends { readonly [Name in keyof Tools]: AiTool }>(
  tools: Tools,
  options: NoInfer<OptionsByName<Tools>> = {},
): ToolsFrom<Tools>[] {
  if (!isObject(tools) || 'inputSchema' in tools)
    throw new RunchartError('invalid_definition', 'fromAiTools() takes tools by their names, as in { refund }.');
  const shape = Object.fromEntries(Object.keys(tools).map((name) => [name, OPTIONS_SHAPE]));
  checkOptions('invalid_definition', 'fromAiTools(): options', options, shape);
  const byName = new Map<string, AiToolOptions | undefined>(Object.entries(options));
  return Object.entries(tools).map(([name, given]) => convert(name, given, byName.get(name) ?? {}) as ToolsFrom<Tools>);
}
