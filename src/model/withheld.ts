import type { TranscriptState, Withheld } from '../thread/format.ts';
import {
  type ApprovalResponsePart,
  type FilePart,
  leftOut,
  type Message,
  type ToolCallPart,
  type ToolResultPart,
  type UserPart,
} from '../thread/messages.ts';
import { isRunByProvider, noteAbout } from './provider-calls.ts';
import type { Model } from './spec.ts';

type AnyPart = Message['content'][number];

export const nameOf = ({ provider, modelId }: Model): string => `${provider}/${modelId}`;

const isApproval = (part: AnyPart): part is ApprovalResponsePart =>
  part.type === 'tool-approval-response' && part.approved;

/** The files of a message in order, with those inside its results. */
export const filesIn = (content: readonly AnyPart[]): FilePart[] =>
  content.flatMap((part) => {
    if (part.type === 'file') return [part];
    return part.type === 'tool-result' && part.output.type === 'content' ? filesIn(part.output.value) : [];
  });

function withoutFiles<Part extends AnyPart>(part: Part, files: readonly AnyPart[]): Part | UserPart {
  if (part.type === 'file' && files.includes(part)) return leftOut(part, 'the model could not take it');
  if (part.type !== 'tool-result' || part.output.type !== 'content') return part;
  return { ...part, output: { type: 'content', value: part.output.value.map((item) => withoutFiles(item, files)) } };
}

const withoutApproval = (part: AnyPart): AnyPart =>
  isApproval(part) ? { ...part, approved: false, reason: 'It may have run already.' } : part;

export const isReasoning = (part: AnyPart): boolean => part.type === 'reasoning' || part.type === 'reasoning-file';

/** Whether a package may send this part as the id of an item that the provider stores. */
export const refersToItem = (part: AnyPart, role: Message['role']): boolean =>
  part.type === 'tool-approval-response' ||
  isRunByProvider(part, role) ||
  (part.type !== 'file' && Object.values(part.providerOptions ?? {}).some((options) => options.itemId !== undefined));

function withoutItem(part: AnyPart, role: Message['role']): AnyPart[] {
  if (isReasoning(part) || part.type === 'tool-approval-response') return [];
  if (!refersToItem(part, role)) return [part];
  if (isRunByProvider(part, role)) return [noteAbout(part as ToolCallPart | ToolResultPart)];
  if (part.type === 'custom') return [];
  const options = Object.entries(part.providerOptions ?? {}).map(([name, { itemId: _, ...rest }]) => [name, rest]);
  return [{ ...part, providerOptions: Object.fromEntries(options) }];
}

function holdsFor(each: Withheld, { messages }: TranscriptState, model: Model): boolean {
  if (each.what === 'approvals') return true;
  if (each.model !== nameOf(model)) return false;
  return each.what !== 'files' || each.ifPromptAt === undefined || messages[each.ifPromptAt]?.role === 'user';
}

/** Whether a request to this model leaves out any file. */
export const withholdsFiles = (transcript: TranscriptState, model: Model): boolean =>
  transcript.withheld.some((each) => each.what === 'files' && holdsFor(each, transcript, model));

/** A message of history as this model may be sent it, which may have no parts left. History itself stays as it is. */
export function sendableAt(transcript: TranscriptState, index: number, model: Model): Message {
  const message = transcript.messages[index] as Message;
  let content: readonly AnyPart[] = message.content;
  for (const each of transcript.withheld) {
    const reachesBack = each.what === 'reasoning' || each.what === 'items';
    if ((reachesBack ? index > each.message : index !== each.message) || !holdsFor(each, transcript, model)) continue;
    if (each.what === 'files') {
      const files = filesIn(message.content).filter((_, at) => at === (each.file ?? at));
      content = content.map((part) => withoutFiles(part, files));
    } else if (each.what === 'approvals') content = content.map(withoutApproval);
    else if (each.what === 'reasoning') content = content.filter((part) => !isReasoning(part));
    else content = content.flatMap((part) => withoutItem(part, message.role));
  }
  return content === message.content ? message : ({ ...message, content } as Message);
}

/** The approvals that go to the provider with the next request, or went with one that got no reply. */
export function unansweredApprovalsIn(transcript: TranscriptState): Withheld | undefined {
  const { messages } = transcript;
  const index = messages.findLastIndex(({ role }) => role !== 'user');
  const isOpen =
    messages[index]?.content.some(isApproval) &&
    !transcript.withheld.some(({ what, message }) => what === 'approvals' && message === index);
  return isOpen ? { what: 'approvals', message: index } : undefined;
}
