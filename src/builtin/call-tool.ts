// `call_tool` is an envelope that only the model sees. Everything else sees the call that is inside it.
import { z } from 'zod';
import { isObject } from '../base/json.ts';
import { type Tool, tool } from '../define/tool.ts';
import { parseArguments } from '../model/reply.ts';
import type { Content } from '../model/spec.ts';
import { isLocalCall, LEGAL_NAME, type Message } from '../thread/messages.ts';

export const CALL_TOOL = 'call_tool';

const MALFORMED =
  'give exactly { "name": the name of a tool that search_tools listed, "arguments": an object with all its arguments }';

/** A well-formed call is opened before it enters history, so one that gets here is always refused. */
export function callTool(): Tool {
  const made = tool({
    name: CALL_TOOL,
    description: 'Calls a tool that search_tools has listed.',
    input: z.strictObject({
      name: z.string().describe("The tool's name."),
      arguments: z.looseObject({}).describe('What its inputSchema asks for.'),
    }),
    managed: { id: `runchart/${CALL_TOOL}`, effects: 'read' },
    execute() {},
  });
  return { ...made, validate: () => ({ issues: [{ message: MALFORMED }] }) };
}

/** A part of a reply, with a well-formed `call_tool` turned into the call that it holds. */
export function opened(part: Content): Content {
  if (part.type !== 'tool-call' || part.providerExecuted || part.toolName !== CALL_TOOL) return part;
  const { name, arguments: args, ...rest } = parseArguments(part.input).input;
  if (typeof name !== 'string' || !LEGAL_NAME.test(name) || name === CALL_TOOL || Object.keys(rest).length > 0)
    return part;
  // Some models write an object whose schema is open as JSON in a string.
  if (args === undefined || typeof args === 'string') return { ...part, toolName: name, input: args ?? '{}' };
  if (!isObject(args)) return part;
  // The model's own text is passed on, since parsing may round a number. A legal name holds no brace.
  const text = typeof part.input === 'string' ? part.input : JSON.stringify(part.input);
  const inside = text.slice(text.indexOf('{') + 1, text.lastIndexOf('}'));
  return { ...part, toolName: name, input: inside.slice(inside.indexOf('{'), inside.lastIndexOf('}') + 1) };
}

/** A message of history, with each call to a tool that the provider is not sent, and its result, as a `call_tool`. */
export function enveloped(message: Message, sent: ReadonlySet<string>): Message {
  const content = message.content.map((part) => {
    if (!('toolName' in part) || sent.has(part.toolName)) return part;
    if (isLocalCall(part))
      return { ...part, toolName: CALL_TOOL, input: { name: part.toolName, arguments: part.input } };
    return message.role === 'tool' ? { ...part, toolName: CALL_TOOL } : part;
  });
  return { ...message, content } as Message;
}
