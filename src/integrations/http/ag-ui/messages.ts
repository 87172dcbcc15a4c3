import { textOf, type UserPart } from '../../../thread/messages.ts';
import { outputText } from '../../../thread/results.ts';
import { type EndedCall, messageIdsOf, replyId, type Step, type Turn } from '../turns.ts';

export interface Message {
  readonly id: string;
  readonly [field: string]: unknown;
}

export const stepId = (turn: number, step: number): string => `${replyId(turn)}-${step}`;
export const reasoningId = (turn: number, step: number): string => `${stepId(turn, step)}-reasoning`;

export const resultOf = ({ toolCallId, status, output }: EndedCall) => ({
  id: `result-${toolCallId}`,
  role: 'tool',
  toolCallId,
  content: outputText(output),
  metadata: { runchart: { outcome: status } },
});

function userPart(part: UserPart): object {
  if (part.type === 'text') return { type: 'text', text: part.text };
  const { mediaType: mimeType, url, data } = part;
  const source = url === undefined ? { type: 'data', value: data, mimeType } : { type: 'url', value: url, mimeType };
  return { type: /^(image|audio|video)\//.exec(mimeType)?.[1] ?? 'document', source };
}

function stepMessages(parts: Step, turn: number, step: number): Message[] {
  const [content, reasoning] = ['text', 'reasoning'].map((type) =>
    parts.map((part) => (part.type === type && 'text' in part ? part.text : '')).join(''),
  );
  const calls = parts.filter((part) => part.type === 'call');
  const toolCalls = calls.map(({ toolCallId: id, tool: name, input }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
  }));
  const said = { ...(content && { content }), ...(calls.length > 0 && { toolCalls }) };
  const results = calls
    .filter((call) => 'output' in call)
    .map((call) => ({ ...resultOf(call), ...(call.status !== 'ok' && { error: outputText(call.output) }) }));
  return [
    ...(reasoning ? [{ id: reasoningId(turn, step), role: 'reasoning', content: reasoning }] : []),
    ...(content || calls.length > 0 ? [{ id: stepId(turn, step), role: 'assistant', ...said }] : []),
    ...results,
  ];
}

/** A chat as AG-UI has it: each step is an assistant message, followed by the results of its calls. */
export function messagesOf(turns: readonly Turn[]): Message[] {
  const ids = messageIdsOf(turns);
  return turns.flatMap(({ message, steps }, turn) => {
    const replies = steps.flatMap((parts, step) => stepMessages(parts, turn, step));
    if (!message) return replies;
    const isText = message.content.length === 1 && message.content[0]?.type === 'text';
    const content = isText ? textOf(message.content) : message.content.map(userPart);
    return [{ id: ids[turn] as string, role: 'user', content }, ...replies];
  });
}
