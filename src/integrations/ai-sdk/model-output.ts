import { messageOf, ToolError } from '../../base/errors.ts';
import { type ContentPart, ToolContent } from '../../define/content.ts';
import { type ToolOutput, textPart } from '../../thread/messages.ts';
import { outputText } from '../../thread/results.ts';
import { readOutput } from './parts.ts';

const HIDDEN = textPart('[The tool ran, but its result cannot be shown.]');

/**
 * A result that the model sees as `toModelOutput` gives it, and the host sees whole. If that function fails, the model
 * is not given the whole value instead, since it may hold what the function was there to leave out.
 */
export async function shownAs(
  toModelOutput: () => unknown,
  value: unknown,
  needsJson: boolean,
  warn: (why: string) => void,
): Promise<unknown> {
  let output: ToolOutput;
  try {
    const given = await toModelOutput();
    output = readOutput(given, 'output');
    const parts: object[] = [given as object, ...(output.type === 'content' ? output.value : [])];
    if (parts.some((part) => Reflect.get(part, 'providerOptions'))) warn('gave providerOptions, which were not sent.');
  } catch (error) {
    warn(`gave nothing that the model can be shown: ${messageOf(error)}`);
    return new ToolContent([HIDDEN], value);
  }
  if (output.type.startsWith('error')) throw new ToolError(outputText(output));
  if (output.type === 'json' && needsJson) return output.value;
  return new ToolContent(
    output.type === 'content' ? (output.value as ContentPart[]) : [textPart(outputText(output))],
    value,
  );
}
