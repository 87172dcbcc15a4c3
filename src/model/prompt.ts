import {
  type FilePart,
  isLocalCall,
  type Message,
  type ProviderOptions,
  type ToolMessage,
  textOf,
  textPart,
  type UserPart,
} from '../thread/messages.ts';
import { withNativeResults } from './native-results.ts';
import { closeDeferredCalls } from './provider-calls.ts';
import type { Model, SpecMessage, ToolDeclaration } from './spec.ts';

type AnyPart = Message['content'][number];

/**
 * The others get a file in a user message after the results. Chat providers would turn it into base64 text, and Gemini
 * before 3 would get one response for each text part rather than one for the call.
 */
const takesFilesInResults = ({ provider, modelId }: Model): boolean =>
  /anthropic\.messages$|^(openai|azure)\.responses$|^runchart/.test(provider) ||
  (/^google\.(generative-ai|vertex)/.test(provider) && /gemini-([3-9]|\d\d)/.test(modelId));

function filePart({ data, url, ...rest }: FilePart<string>, model: Model): object {
  if (model.specificationVersion === 'v3') return { ...rest, data: url === undefined ? data : new URL(url) };
  return { ...rest, data: url === undefined ? { type: 'data', data } : { type: 'url', url: new URL(url) } };
}

function resultFile(part: FilePart, model: Model): object {
  if (model.specificationVersion === 'v4') return filePart(part, model);
  return { ...part, type: part.mediaType.startsWith('image/') ? 'image-data' : 'file-data' };
}

const needsConverting = (part: AnyPart): boolean =>
  part.type === 'tool-result' ? part.output.type === 'content' : part.type.endsWith('file') || part.type === 'custom';

function convertPart(part: AnyPart, model: Model): object[] {
  if (model.specificationVersion === 'v3' && (part.type === 'custom' || part.type === 'reasoning-file')) return [];
  if (part.type === 'file' || part.type === 'reasoning-file') return [filePart(part, model)];
  if (part.type !== 'tool-result' || part.output.type !== 'content') return [part];
  const value = part.output.value.map((item) => (item.type === 'file' ? resultFile(item, model) : item));
  return [{ ...part, output: { type: 'content', value } }];
}

function withFilesAfter(message: ToolMessage): Message[] {
  const files: UserPart[] = [];
  const content = message.content.map((part): ToolMessage['content'][number] => {
    if (part.type !== 'tool-result' || part.output.type !== 'content') return part;
    const own = part.output.value.filter((item) => item.type === 'file');
    if (own.length > 0)
      files.push(textPart(`[Files returned by the call to ${part.toolName} (${part.toolCallId}):]`), ...own);
    const text = [textOf(part.output.value), own.length > 0 ? '[Its files follow in the next message.]' : ''];
    return { ...part, output: { type: 'text', value: text.filter(Boolean).join('\n') } };
  });
  return files.length > 0
    ? [
        { ...message, content },
        { role: 'user', content: files },
      ]
    : [{ ...message, content }];
}

/** A result carries the metadata of its call, by which some packages pair the two. */
function withCallOptions(message: ToolMessage, reply: SpecMessage | undefined): ToolMessage {
  if (reply?.role !== 'assistant') return message;
  let options: Map<string, ProviderOptions> | undefined;
  for (const part of reply.content as readonly AnyPart[]) {
    if (!isLocalCall(part) || !part.providerOptions) continue;
    options ??= new Map();
    options.set(part.toolCallId, part.providerOptions);
  }
  if (options === undefined) return message;
  const content = message.content.map((part) => {
    const ofCall = part.type === 'tool-result' && options.get(part.toolCallId);
    return ofCall ? { ...part, providerOptions: part.providerOptions ?? ofCall } : part;
  });
  return { ...message, content };
}

function push(prompt: SpecMessage[], message: SpecMessage): void {
  if (message.content.length === 0) return;
  if (message.role === 'user') closeDeferredCalls(prompt);
  prompt.push(message);
}

/**
 * Appends a message in the form that this model's spec version and provider take. Earlier messages of `prompt` may be
 * replaced, and are never changed in place: the Thread shares them.
 */
export function appendMessage(
  prompt: SpecMessage[],
  given: Message,
  model: Model,
  tools: readonly ToolDeclaration[],
): void {
  const message =
    given.role === 'tool' ? withNativeResults(prompt, withCallOptions(given, prompt.at(-1)), tools) : given;
  if (!message.content.some(needsConverting)) {
    push(prompt, message);
    return;
  }
  const split = message.role === 'tool' && !takesFilesInResults(model);
  for (const each of split ? withFilesAfter(message) : [message]) {
    const content = each.content.flatMap((part) => convertPart(part, model));
    push(prompt, { ...each, content });
  }
}
