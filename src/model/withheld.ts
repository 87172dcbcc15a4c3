import type { TranscriptState, Withheld } from '../thread/format.ts';
import { type ApprovalResponsePart, leftOut, type Message, type UserPart } from '../thread/messages.ts';
import type { Model } from './spec.ts';

type AnyPart = Message['content'][number];

const nameOf = ({ provider, modelId }: Model): string => `${provider}/${modelId}`;

const isApproval = (part: AnyPart): part is ApprovalResponsePart =>
  part.type === 'tool-approval-response' && part.approved;

const hasFile = (part: AnyPart): boolean =>
  part.type === 'file' ||
  (part.type === 'tool-result' && part.output.type === 'content' && part.output.value.some(hasFile));

function withoutFile<Part extends AnyPart>(part: Part): Part | UserPart {
  if (part.type === 'file') return leftOut(part, 'the model could not take it');
  if (part.type !== 'tool-result' || part.output.type !== 'content') return part;
  return { ...part, output: { type: 'content', value: part.output.value.map(withoutFile) } };
}

const withoutApproval = (part: AnyPart): AnyPart =>
  isApproval(part) ? { ...part, approved: false, reason: 'It may have run already.' } : part;

function withheldAt(
  { withheld, messages }: TranscriptState,
  index: number,
  what: Withheld['what'],
  model?: Model,
): boolean {
  return withheld.some((each) => {
    if (each.message !== index || each.what !== what) return false;
    if (each.what === 'approvals') return true;
    return (
      each.model === nameOf(model as Model) &&
      (each.ifPromptAt === undefined || messages[each.ifPromptAt]?.role === 'user')
    );
  });
}

/** Whether a request to this model leaves out any file. */
export const withholdsFiles = (transcript: TranscriptState, model: Model): boolean =>
  transcript.withheld.some(({ message }) => withheldAt(transcript, message, 'files', model));

/** A message of history as this model may be sent it. History itself stays as it is. */
export function sendableAt(transcript: TranscriptState, index: number, model: Model): Message {
  const message = transcript.messages[index] as Message;
  if (transcript.withheld.length === 0) return message;
  let content: readonly AnyPart[] = message.content;
  if (withheldAt(transcript, index, 'files', model)) content = content.map(withoutFile);
  if (withheldAt(transcript, index, 'approvals')) content = content.map(withoutApproval);
  return content === message.content ? message : ({ ...message, content } as Message);
}

/**
 * The files that no reply has followed yet. A provider does not declare which media types it takes, and one that it
 * refuses would otherwise fail every later request.
 */
export function newFilesIn(transcript: TranscriptState, model: Model, isCertain: boolean): Withheld[] {
  const { messages } = transcript;
  const found: Withheld[] = [];
  for (let index = messages.findLastIndex(({ role }) => role === 'assistant') + 1; index < messages.length; index++) {
    if (sendableAt(transcript, index, model).content.some(hasFile))
      found.push({
        what: 'files',
        message: index,
        model: nameOf(model),
        ...(!isCertain && { ifPromptAt: messages.length }),
      });
  }
  return found;
}

/** The approvals that go to the provider with the next request, or went with one that got no reply. */
export function unansweredApprovalsIn(transcript: TranscriptState): Withheld | undefined {
  const { messages } = transcript;
  const index = messages.findLastIndex(({ role }) => role !== 'user');
  const isOpen = messages[index]?.content.some(isApproval) && !withheldAt(transcript, index, 'approvals');
  return isOpen ? { what: 'approvals', message: index } : undefined;
}
