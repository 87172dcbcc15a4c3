import type { Message } from './protocol.ts';
import { isToolPart, type ToolPart } from './view.ts';

export const latestCallsIn = (messages: readonly Message[]): ToolPart[] =>
  messages.at(-1)?.parts.filter(isToolPart) ?? [];

export const clientCallsIn = (messages: readonly Message[]): string[] =>
  latestCallsIn(messages).flatMap(({ toolCallId, providerExecuted }) => (providerExecuted === false ? toolCallId : []));

export const hasOpenCall = ({ parts }: Message): boolean =>
  parts.some((part) => isToolPart(part) && !part.state.startsWith('output'));

export const updated = (messages: readonly Message[], newer: readonly Message[]): Message[] =>
  messages.map((message) => newer.find(({ id }) => id === message.id) ?? message);

export const withoutLatestReply = (messages: readonly Message[]): readonly Message[] =>
  messages.at(-1)?.role === 'assistant' ? messages.slice(0, -1) : messages;

/** No store has sources, so a page keeps those that it was sent. */
export function withSources(stored: readonly Message[], shown: readonly Message[]): Message[] {
  const sources = new Map(shown.map(({ id, parts }) => [id, parts.filter(({ type }) => type === 'source-url')]));
  return stored.map((message) => ({ ...message, parts: [...message.parts, ...(sources.get(message.id) ?? [])] }));
}

/** Puts back the question that each approval answered. */
export const withoutApprovals = (messages: readonly Message[]): Message[] =>
  messages.map((message) => ({
    ...message,
    parts: message.parts.map((part) =>
      isToolPart(part) && part.state === 'approval-responded'
        ? { ...part, state: 'approval-requested', approval: { id: part.approval?.id } }
        : part,
    ),
  }));
