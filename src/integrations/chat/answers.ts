// `addToolApprovalResponse` and `addToolOutput` only mark a part. The answers are found there, and posted by themselves.
import type { Message, PageAnswer } from './protocol.ts';
import { isToolPart, type ToolPart } from './view.ts';

/** The server marks every call that has ended as `providerExecuted`, so any other output is the page's own. */
const isAnswer = ({ state, providerExecuted }: ToolPart): boolean =>
  state === 'approval-responded' || (providerExecuted === false && state.startsWith('output'));

const toolPartsIn = (messages: readonly Message[]): ToolPart[] => messages.at(-1)?.parts.filter(isToolPart) ?? [];

export const keyOf = ({ toolCallId, state, approval }: PageAnswer): string => `${toolCallId} ${state} ${approval?.id}`;

export const answersIn = (messages: readonly Message[]): PageAnswer[] =>
  toolPartsIn(messages)
    .filter(isAnswer)
    .map(({ toolCallId, state, output, errorText, approval }) => ({ toolCallId, state, output, errorText, approval }));

export const clientCallsIn = (messages: readonly Message[]): string[] =>
  toolPartsIn(messages).flatMap(({ toolCallId, providerExecuted }) => (providerExecuted === false ? toolCallId : []));

/** Puts back the question that each approval answered. */
export const withoutApprovals = <Shown extends Message>(messages: readonly Shown[]): Shown[] =>
  messages.map((message) => ({
    ...message,
    parts: message.parts.map((part) =>
      isToolPart(part) && part.state === 'approval-responded'
        ? { ...part, state: 'approval-requested', approval: { id: part.approval?.id } }
        : part,
    ),
  }));
