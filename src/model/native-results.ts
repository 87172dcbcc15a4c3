import type { Json } from '../base/json.ts';
import { type AssistantPart, isLocalCall, type ToolMessage } from '../thread/messages.ts';
import type { SpecMessage, ToolDeclaration } from './spec.ts';

/**
 * The provider-defined tools whose result must be JSON of a fixed shape, and how that shape reports a failure, if it
 * can. The package sends any other result as a function's output, which the provider cannot pair with the call.
 */
const FAILURE_OF = new Map<string, ((text: string) => Json) | undefined>([
  ['openai.apply_patch', (output) => ({ status: 'failed', output })],
  ['openai.local_shell', (output) => ({ output })],
  ['openai.shell', (stderr) => ({ output: [{ stdout: '', stderr, outcome: { type: 'exit', exitCode: 1 } }] })],
  ['openai.computer', undefined],
  ['openai.tool_search', undefined],
]);

export const hasFixedResult = (id: string): boolean => FAILURE_OF.has(id);

const idsByName = new WeakMap<readonly ToolDeclaration[], ReadonlyMap<string, string>>();

function fixedResultTools(tools: readonly ToolDeclaration[]): ReadonlyMap<string, string> {
  let ids = idsByName.get(tools);
  if (ids === undefined) {
    ids = new Map(
      tools.flatMap((tool) => (tool.type === 'provider' && hasFixedResult(tool.id) ? [[tool.name, tool.id]] : [])),
    );
    idsByName.set(tools, ids);
  }
  return ids;
}

const plainName = (toolName: string): string => `${toolName.slice(0, 59)}_call`;

/**
 * Gives the errors of such tools their shape. What has none (a cut result, or a call without arguments) is sent as an
 * ordinary function call under another name, for which the reply at the end of `prompt` is replaced.
 */
export function withNativeResults(
  prompt: SpecMessage[],
  message: ToolMessage,
  tools: readonly ToolDeclaration[],
): ToolMessage {
  const ids = fixedResultTools(tools);
  const reply = prompt.at(-1);
  if (ids.size === 0 || reply?.role !== 'assistant') return message;
  const parts = reply.content as readonly AssistantPart[];
  const withArguments = new Set(
    parts.flatMap((part) => (isLocalCall(part) && Object.keys(part.input).length > 0 ? part.toolCallId : [])),
  );
  const plain = new Set<string>();

  const content = message.content.map((part): ToolMessage['content'][number] => {
    if (part.type !== 'tool-result' || part.output.type === 'json') return part;
    const id = ids.get(part.toolName);
    if (id === undefined) return part;
    const failure = FAILURE_OF.get(id);
    if (failure && part.output.type === 'error-text' && withArguments.has(part.toolCallId)) {
      return { ...part, output: { type: 'json', value: failure(part.output.value) } };
    }
    plain.add(part.toolCallId);
    return { ...part, toolName: plainName(part.toolName) };
  });

  if (plain.size > 0) {
    prompt[prompt.length - 1] = {
      ...reply,
      content: parts.map((part) =>
        isLocalCall(part) && plain.has(part.toolCallId) ? { ...part, toolName: plainName(part.toolName) } : part,
      ),
    };
  }
  return { ...message, content };
}
