import type { Prompt, PromptPart } from '../../../machines/domain.ts';
import { type Awaitable, andThen } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { MAX_STATE_BYTES } from '../../base/limits.ts';
import { checkOptions, is } from '../../base/options.ts';
import type { RunInput } from '../../define/run.ts';
import type { Model } from '../../model/spec.ts';
import { type FilePart, textPart, toBase64, type UserPart } from '../../thread/messages.ts';
import type { Thread } from '../../thread/thread.ts';
import type { Input } from '../live/intake.ts';

function refuse(problem: string): never {
  throw new RunchartError('invalid_input', problem);
}

const TEXT_SHAPE = { type: is.oneOf('text', 'file'), text: is.string };
const FILE_SHAPE = { type: is.string, mediaType: is.name, data: is.anything, filename: is.name };
const NOT_BASE64 = /[^A-Za-z0-9+/_=\s-]/;

export function fileData(
  data: Extract<PromptPart, { type: 'file' }>['data'],
  path: string,
): Pick<FilePart, 'data' | 'url'> {
  if (data instanceof Uint8Array || data instanceof ArrayBuffer) {
    if (data.byteLength > MAX_STATE_BYTES) throw tooLarge();
    return data.byteLength > 0 ? { data: toBase64(data) } : refuse(`${path} is empty.`);
  }
  if (typeof data !== 'string' && !(data instanceof URL)) refuse(`${path} must be bytes, base64 or a URL.`);
  const text = String(data).replace(/^data:[^,]{0,200};base64,/i, '');
  if (!NOT_BASE64.test(text)) return fileData(Buffer.from(text, 'base64'), path);
  return URL.canParse(text) ? { url: new URL(text).href } : refuse(`${path} is neither base64 nor a URL.`);
}

export function readPrompt(prompt: Prompt): UserPart[] {
  if (typeof prompt === 'string')
    return prompt.trim() ? [textPart(prompt.toWellFormed())] : refuse('The prompt is empty.');
  if (!Array.isArray(prompt))
    refuse('The input must be a string, an array of text and file parts, or { answers, prompt? }.');
  const parts = prompt.flatMap((part: PromptPart, index): UserPart[] => {
    const path = `prompt[${index}]`;
    if (part?.type !== 'file') {
      checkOptions('invalid_input', path, part, TEXT_SHAPE, ['type', 'text']);
      return part.text.trim() ? [textPart(part.text.toWellFormed())] : [];
    }
    checkOptions('invalid_input', path, part, FILE_SHAPE, ['mediaType', 'data']);
    const { filename, mediaType } = part;
    return [
      {
        type: 'file',
        mediaType: mediaType.toLowerCase(),
        ...fileData(part.data, `${path}.data`),
        ...(filename && { filename }),
      },
    ];
  });
  return parts.length > 0 ? parts : refuse('The prompt is empty.');
}

const INPUT_SHAPE = { answers: is.list, prompt: is.anything };

const promptOf = (given: Prompt): Input['prompt'] => ({ given, content: readPrompt(given) });

export function readInput(input: RunInput): Input {
  if (!isObject(input)) return { answers: [], prompt: promptOf(input) };
  checkOptions('invalid_input', 'input', input, INPUT_SHAPE, ['answers']);
  const { answers, prompt } = input as Exclude<RunInput, Prompt>;
  return { answers: [...answers], prompt: prompt === undefined ? undefined : promptOf(prompt) };
}

const tooLarge = (): RunchartError =>
  new RunchartError('state_limit', 'The Thread would grow past the limit of 64 MiB. Send less, or start a new Thread.');

export function checkFits(thread: Thread, value: unknown): void {
  if (!thread.size.fits(value)) throw tooLarge();
}

/** A provider throws on every request that holds a URL it cannot fetch, and we do not download on its behalf. */
export function checkUrls(parts: readonly UserPart[], model: Model): Awaitable<void> {
  const linked = parts.filter(
    (part): part is FilePart & { url: string } => part.type === 'file' && part.url !== undefined,
  );
  if (linked.length === 0) return;
  const check = (supported: Record<string, RegExp[]>): void => {
    for (const { mediaType, url } of linked) {
      const patterns = Object.entries(supported).flatMap(([type, list]) =>
        mediaType.startsWith(type.toLowerCase().replace(/(\*\/)?\*$/, '')) ? list : [],
      );
      if (patterns.some((pattern) => url.toLowerCase().search(pattern) >= 0)) continue;
      const { protocol, host } = new URL(url);
      throw new RunchartError(
        'unsupported_input',
        `The model '${model.modelId}' cannot fetch a ${mediaType} file from ${protocol}//${host}. Pass the file's bytes instead.`,
      );
    }
  };
  return andThen(model.supportedUrls ?? {}, check);
}
