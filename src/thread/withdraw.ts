import { NEW_TURN } from './format.ts';
import { type ApprovalResponsePart, leftOut, type Message, textPart, type UserPart } from './messages.ts';
import { abandonStep, mayHaveRun } from './step.ts';
import type { Thread } from './thread.ts';
import type { Transcript } from './transcript.ts';

/**
 * Replaces the files that no reply has followed yet with notes, and says whether there were any. A provider does not
 * declare which media types it takes, and one that it refuses would otherwise fail every later request.
 */
export function withdrawFiles(transcript: Transcript): boolean {
  const { messages } = transcript;
  let found = 0;
  const withdraw = (parts: readonly UserPart[]): UserPart[] =>
    parts.map((part) => {
      if (part.type !== 'file') return part;
      found++;
      return leftOut(part, 'the model could not take it');
    });

  for (let index = messages.findLastIndex(({ role }) => role === 'assistant') + 1; index < messages.length; index++) {
    const message = messages[index] as Message;
    const before = found;
    const content =
      message.role === 'user'
        ? withdraw(message.content)
        : message.content.map((part) =>
            part.type === 'tool-result' && part.output.type === 'content'
              ? { ...part, output: { type: 'content', value: withdraw(part.output.value) } }
              : part,
          );
    if (found > before) transcript.setMessage(index, { ...message, content } as Message);
  }
  return found > 0;
}

const isApproval = (part: Message['content'][number]): part is ApprovalResponsePart =>
  part.type === 'tool-approval-response' && part.approved;

/** The index of the message in which an approval goes to the provider, if no reply has followed it; else -1. */
export function unansweredApproval({ messages }: Transcript): number {
  const index = messages.findLastIndex(({ role }) => role !== 'user');
  return messages[index]?.content.some(isApproval) ? index : -1;
}

/** The provider may have acted on an approval that got no reply. Sending it again could run its tool twice. */
export function withdrawApprovals(transcript: Transcript): void {
  const index = unansweredApproval(transcript);
  const message = transcript.messages[index];
  if (message?.role !== 'tool') return;
  const content = message.content.map((part) => {
    if (!isApproval(part)) return part;
    const call = transcript.calls.findLastIndex(({ approvalId }) => approvalId === part.approvalId);
    if (call >= 0) transcript.updateCall(call, { outcome: 'unknown' });
    transcript.post([
      textPart(
        `[About your call to ${transcript.calls[call]?.tool}: ${mayHaveRun('It was approved, and no reply came.')}]`,
      ),
    ]);
    return { ...part, approved: false, reason: 'It may have run already.' };
  });
  transcript.setMessage(index, { ...message, content });
}

/** Leaves a transcript whose Run was cancelled or failed so that any later Run can go on from it. */
export function stopTurn(thread: Thread, transcript: Transcript, why: string, budget: number): void {
  abandonStep(thread, transcript, why, budget);
  withdrawApprovals(transcript);
  transcript.deliverInbox();
  // A Run that is resumed without a prompt gets its corrections afresh, and keeps its usage.
  transcript.updateHead({ turn: { ...NEW_TURN, usage: transcript.turn.usage } });
}
