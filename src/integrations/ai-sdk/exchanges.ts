// Pairs each saved call with its result and its approval, which `ai` keeps in later messages.
import type { Outcome } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import { deniedText, mayHaveRun, notRun } from '../../runtime/call/wording.ts';
import type { ToolOutput } from '../../thread/messages.ts';
import type { SavedMessage, SavedPart } from './parts.ts';

export type PartOf<Type> = Extract<SavedPart, { type: Type }>;

/** All that the messages say about one call. */
export interface Exchange {
  readonly call: PartOf<'tool-call'>;
  result?: PartOf<'tool-result'>;
  /** Set if the result is in a tool message. */
  resultIn?: SavedMessage;
  /** Set if approval was asked for. */
  responses?: PartOf<'tool-approval-response'>[];
}

export function refuseAt(path: string, problem: string): never {
  throw new RunchartError('invalid_input', `stateFromMessages(): ${path} ${problem}.`);
}

/** By the part that is the call, and by the part that is its result. Some providers use an id again in a later reply. */
export function exchangesIn(messages: readonly SavedMessage[]): Map<SavedPart, Exchange> {
  const byPart = new Map<SavedPart, Exchange>();
  const byCallId = new Map<string, Exchange[]>();
  const byApprovalId = new Map<string, Exchange>();
  for (const [index, message] of messages.entries()) {
    const inReply = new Set<string>();
    for (const [at, part] of message.content.entries()) {
      const refuse = (problem: string): never => refuseAt(`messages.${index}.content.${at}`, problem);
      if (part.type === 'tool-call') {
        const exchange = { call: part };
        const earlier = inReply.has(part.toolCallId) ? (byCallId.get(part.toolCallId) ?? []) : [];
        byCallId.set(part.toolCallId, [...earlier, exchange]);
        byPart.set(part, exchange);
        inReply.add(part.toolCallId);
      } else if (part.type === 'tool-approval-response') {
        const exchange = byApprovalId.get(part.approvalId);
        (
          exchange ?? refuse(`answers the approval '${part.approvalId}', which no earlier message asks for`)
        ).responses?.push(part);
      } else if (part.type === 'tool-result' || part.type === 'tool-approval-request') {
        const exchange =
          byCallId.get(part.toolCallId)?.find(({ result }) => !result) ??
          refuse(`is for the call '${part.toolCallId}', which no earlier message makes, or which has a result already`);
        if (part.type === 'tool-result') {
          byPart.set(part, Object.assign(exchange, { result: part }, message.role === 'tool' && { resultIn: message }));
        } else {
          exchange.responses ??= [];
          byApprovalId.set(part.approvalId, exchange);
        }
      }
    }
  }
  return byPart;
}

/** How a call ended. Without a result, only a call that was never approved is known not to have run. */
export function endingOf({ result, responses }: Exchange): [Outcome, ToolOutput] {
  if (result) {
    const isError = result.output.type.startsWith('error');
    // `convertToModelMessages` writes a denial as an error, beside the response that says no.
    const wasRefused = responses?.length && responses.every(({ approved }) => !approved);
    return [result.isDenied || (isError && wasRefused) ? 'denied' : isError ? 'failed' : 'ok', result.output];
  }
  const told = (value: string): ToolOutput => ({ type: 'error-text', value });
  if (!responses || responses.some(({ approved }) => approved))
    return ['unknown', told(mayHaveRun('No result was saved.'))];
  const [denial] = responses;
  return denial
    ? ['denied', told(deniedText('', denial.reason))]
    : ['cancelled', told(notRun('nobody answered its request for approval. Make it again if it is still wanted'))];
}
