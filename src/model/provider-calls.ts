import { type AssistantPart, textPart } from '../thread/messages.ts';
import type { ModelSettings, SpecMessage, ToolDeclaration } from './spec.ts';

/** The ids of the calls that Anthropic runs. Other providers report some calls that never get a result. */
const NEEDS_RESULT = /^(srv|mcp)toolu_/;

/**
 * Anthropic defers a call of its own past a paused turn or our tool results, and refuses the request if a user message
 * ends the turn first. Call this before adding one: each call that is still open becomes a note.
 */
export function closeDeferredCalls(prompt: SpecMessage[]): void {
  const answered = new Set<string>();
  const isOpen = (part: AssistantPart) =>
    part.type === 'tool-call' &&
    part.providerExecuted &&
    NEEDS_RESULT.test(part.toolCallId) &&
    !answered.has(part.toolCallId);

  for (let index = prompt.length - 1; index >= 0; index--) {
    const message = prompt[index] as SpecMessage;
    if (message.role === 'user') return;
    if (message.role !== 'assistant') continue;
    const parts = message.content as readonly AssistantPart[];
    for (const part of parts) if (part.type === 'tool-result') answered.add(part.toolCallId);
    if (!parts.some(isOpen)) continue;
    const content = parts.map((part) =>
      part.type === 'tool-call' && isOpen(part)
        ? textPart(`[A call to ${part.toolName} was interrupted before its result came. It may have taken effect.]`)
        : part,
    );
    prompt[index] = { ...message, content };
  }
}

/** Whether a request lets the provider call somebody's MCP server without asking, so that sending it again may act twice. */
export function letsProviderAct(tools: readonly ToolDeclaration[], settings: ModelSettings): boolean {
  const servers = settings.providerOptions?.anthropic?.mcpServers;
  if (Array.isArray(servers) && servers.length > 0) return true;
  return tools.some(
    (tool) => tool.type === 'provider' && tool.id.endsWith('.mcp') && tool.args.requireApproval !== 'always',
  );
}
