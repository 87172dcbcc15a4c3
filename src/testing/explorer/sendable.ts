import { isObject } from '../../base/json.ts';
import { LEGAL_ID, LEGAL_NAME } from '../../thread/messages.ts';

interface Seen {
  readonly role: string;
  readonly content: string | readonly object[];
}

type SeenPart = {
  type?: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
  providerExecuted?: boolean;
  text?: string;
};

/** Why a provider would refuse these messages, if it would. */
export function whyUnsendable(messages: readonly Seen[]): string | undefined {
  const ids = new Set<string>();
  let due: string[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    if (content.length === 0) return `message ${index} is empty`;
    const parts = typeof content === 'string' ? [] : (content as readonly SeenPart[]);
    const results = role === 'tool' ? parts.filter(({ type }) => type === 'tool-result') : [];
    if (results.map(({ toolCallId }) => toolCallId).join() !== due.join()) {
      return `message ${index} does not hold exactly the results of the calls before it`;
    }
    due = [];
    for (const { type, toolCallId = '', toolName = '', input, providerExecuted, text = '' } of parts) {
      if (!text.isWellFormed()) return `message ${index} is not well-formed Unicode`;
      if (type !== 'tool-call' || providerExecuted) continue;
      if (!LEGAL_ID.test(toolCallId) || ids.has(toolCallId) || !LEGAL_NAME.test(toolName) || !isObject(input)) {
        return `message ${index} has a call with an illegal id, name or arguments`;
      }
      ids.add(toolCallId);
      due.push(toolCallId);
    }
  }
  return due.length > 0 ? 'the last message has calls without results' : undefined;
}
