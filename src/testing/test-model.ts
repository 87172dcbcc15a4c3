import { CALL_TOOL } from '../builtin/call-tool.ts';
import { OUTPUT_TOOL } from '../define/output.ts';
import type { CallSettings } from '../model/spec.ts';
import { exampleOf } from './example.ts';
import { functionModel, type ScriptedModel } from './function-model.ts';

/**
 * A model that answers each prompt by calling every tool once, with arguments made from its schema. It then gives an
 * output made from the output's schema, or else the results as JSON text.
 *
 * @example
 * const { calls } = await agent.with({ model: testModel() }).run('Try every tool.');
 */
export function testModel(): ScriptedModel {
  return functionModel((request) => {
    const { messages, results } = request;
    const tools = request.tools.filter((tool) => tool.type === 'function');
    const calls = tools
      .filter(({ name }) => name !== OUTPUT_TOOL && name !== CALL_TOOL)
      .map(({ name, inputSchema }) => ({ tool: name, args: exampleOf(inputSchema) }));
    const lastReply = messages.findLast(({ role }) => role === 'assistant')?.content ?? [];
    const justCalled = (lastReply as { type?: string }[]).some(({ type }) => type === 'tool-call');
    if (calls.length > 0 && !(justCalled && messages.at(-1)?.role === 'tool')) return { calls };

    const schema =
      tools.find(({ name }) => name === OUTPUT_TOOL)?.inputSchema ??
      (request as Partial<CallSettings>).responseFormat?.schema;
    if (schema) return { output: exampleOf(schema) };
    return calls.length > 0
      ? JSON.stringify(Object.fromEntries(results.map(({ tool, value }) => [tool, value])))
      : 'Done.';
  });
}
