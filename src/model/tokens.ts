// A guess at how many tokens something takes, without a tokenizer. The runtime scales it by what the provider reports.
import type { FilePart, Message } from '../thread/messages.ts';
import { outputText } from '../thread/results.ts';
import type { ToolDeclaration } from './spec.ts';

const BYTES_PER_TOKEN = 4;
/** Providers scale an image down to about this, however large its file is. */
const IMAGE_TOKENS = 1600;

export const tokensInText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

function tokensInFile({ mediaType, data = '' }: FilePart<string>): number {
  if (mediaType.startsWith('image/')) return IMAGE_TOKENS;
  return Math.max(IMAGE_TOKENS, Math.ceil(data.length / (mediaType.startsWith('text/') ? 5 : 100)));
}

export function tokensInPart(part: Message['content'][number]): number {
  if ('text' in part) return tokensInText(part.text);
  if ('mediaType' in part) return tokensInFile(part);
  if (part.type === 'tool-call') return 10 + tokensInText(JSON.stringify(part.input));
  if (part.type !== 'tool-result') return 10;
  const { output } = part;
  return 10 + (output.type === 'content' ? sum(output.value, tokensInPart) : tokensInText(outputText(output)));
}

export const sum = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

/** Neither a message nor a declaration is ever changed in place. */
const known = new WeakMap<object, number>();

function remembered(key: object, count: () => number): number {
  if (!known.has(key)) known.set(key, count());
  return known.get(key) as number;
}

export const tokensIn = (message: Message): number =>
  remembered(message, () => 4 + sum<Message['content'][number]>(message.content, tokensInPart));

export const tokensInTool = (tool: ToolDeclaration): number =>
  remembered(tool, () => tokensInText(JSON.stringify(tool)));
