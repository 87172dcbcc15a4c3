import type { Message } from '../../thread/messages.ts';

function toModelPart(part: Message['content'][number]): object {
  if (part.type === 'file' || part.type === 'reasoning-file') {
    const { url, ...rest } = part;
    return url === undefined ? rest : { ...rest, data: new URL(url) };
  }
  if (part.type === 'tool-approval-response') return { ...part, providerExecuted: true };
  if (part.type !== 'tool-result' || part.output.type !== 'content') return part;
  const value = part.output.value.map((item) =>
    item.type === 'file' ? { ...item, type: item.mediaType.startsWith('image/') ? 'image-data' : 'file-data' } : item,
  );
  return { ...part, output: { type: 'content', value } };
}

/** History as the `ModelMessage`s that `ai` 6 and 7 both take, so that a tool can pass it to `generateText`. */
export const toModelMessages = (messages: readonly Message[]): object[] =>
  messages.map((message) => ({ ...message, content: message.content.map(toModelPart) }));
