import type { InspectionEvent } from 'xstate';
import type { Answer, Prompt, PromptPart } from '../../../machines/domain.ts';
import { type Awaitable, isThenable } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { LIMITS_SHAPE, type Limits, MAX_STATE_BYTES } from '../../base/limits.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Model } from '../../model/spec.ts';
import type { ThreadState } from '../../thread/format.ts';
import { type FilePart, textPart, toBase64, type UserPart } from '../../thread/messages.ts';
import type { Thread } from '../../thread/thread.ts';

export type RunInput = Prompt | { readonly answers: readonly Answer[]; readonly prompt?: Prompt | undefined };

export interface RunOptions {
  readonly bindings?: Bindings | undefined;
  /** The Thread to continue, from an earlier result. */
  readonly state?: ThreadState | undefined;
  /** Without `state`: continues this Thread from the store, or starts it. */
  readonly threadId?: string | undefined;
  /** A Thread that has an owner is refused to any other. */
  readonly owner?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly limits?: Partial<Limits> | undefined;
  /** What a prompt does to calls that still wait: closes them as not run (the default), or is refused. */
  readonly onPrompt?: 'close' | 'refuse' | undefined;
  /** An XState inspector for this Run's actors. */
  readonly inspect?:
    | ((event: InspectionEvent) => void)
    | { next?: ((event: InspectionEvent) => void) | undefined }
    | undefined;
}

export const OPTIONS_SHAPE: Shape = {
  bindings: is.anything,
  state: is.anything,
  threadId: is.name,
  owner: is.name,
  signal: (signal) => (signal instanceof AbortSignal ? undefined : 'an AbortSignal'),
  limits: LIMITS_SHAPE,
  onPrompt: is.oneOf('close', 'refuse'),
  inspect: is.orFunction(is.object),
};

export interface Input {
  readonly answers: readonly Answer[];
  readonly prompt: readonly UserPart[] | undefined;
}

function refuse(problem: string): never {
  throw new RunchartError('invalid_input', problem);
}

const TEXT_SHAPE = { type: is.oneOf('text', 'file'), text: is.string };
const FILE_SHAPE = { type: is.string, mediaType: is.name, data: is.anything, filename: is.name };
const NOT_BASE64 = /[^A-Za-z0-9+/_=\s-]/;

function fileData(data: Extract<PromptPart, { type: 'file' }>['data'], path: string): Pick<FilePart, 'data' | 'url'> {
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

export function readInput(input: RunInput): Input {
  if (!isObject(input)) return { answers: [], prompt: readPrompt(input) };
  checkOptions('invalid_input', 'input', input, INPUT_SHAPE, ['answers']);
  const { answers, prompt } = input as Exclude<RunInput, Prompt>;
  return { answers: [...answers], prompt: prompt === undefined ? undefined : readPrompt(prompt) };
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
  const supported = model.supportedUrls ?? {};
  return isThenable(supported) ? supported.then(check) : check(supported);
}
