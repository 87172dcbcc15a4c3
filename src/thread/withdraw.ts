import { leftOut, type Message, type UserPart } from './messages.ts';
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
