// Reads the messages and parts of `ai` 6 and 7 into the forms that history keeps.
import { z } from 'zod';
import { RunchartError } from '../../base/errors.ts';
import { asJson, isObject, type Json } from '../../base/json.ts';
import { describeIssues } from '../../define/validation.ts';
import { deniedText } from '../../runtime/call/wording.ts';
import { fileData } from '../../runtime/run/input.ts';
import { type FilePart, type ProviderOptions, type ToolOutput, toBase64 } from '../../thread/messages.ts';

const IMAGES = { iVBORw: 'image/png', '/9j/': 'image/jpeg', R0lGOD: 'image/gif', UklGR: 'image/webp' };
const REFERENCE = "is a provider's reference to a file, which a Thread cannot hold. Give the file's bytes";

const string = z.string();
const maybeString = string.nullish().transform((value) => value ?? undefined);
const json = z
  .unknown()
  .optional()
  .transform((value) => asJson(value ?? null) as Json);
const providerOptions = z
  .record(string, z.record(string, z.unknown()))
  .nullish()
  .transform((options) => (options ? (asJson(options) as ProviderOptions) : undefined));
const part = <const Type extends string, Shape extends z.ZodRawShape>(types: readonly Type[], shape: Shape) =>
  z.object({ type: z.literal(types), providerOptions, ...shape });

/** The bytes or the URL in any of the forms that `ai` takes. */
function sourceOf(given: unknown): Pick<FilePart, 'data' | 'url'> {
  if (!isObject(given) || given instanceof URL || given instanceof Uint8Array || given instanceof ArrayBuffer)
    return fileData(given as string, 'the file');
  if (given.type === 'data' || given.type === 'url') return sourceOf(given[given.type]);
  if (given.type === 'text') return { data: toBase64(new TextEncoder().encode(String(given.text))) };
  if (given.type === 'Buffer' && Array.isArray(given.data)) return sourceOf(Uint8Array.from(given.data));
  throw new Error(`the file ${REFERENCE}`);
}

/** As in `ai`, an image's own bytes say what it is, then a data URL, and then the part. */
function mediaTypeOf(given: unknown, data: string | undefined, declared: string | undefined): string {
  const named = (typeof given === 'string' || given instanceof URL) && /^data:([^;,]+)/.exec(String(given))?.[1];
  const type = (named || declared || 'image').toLowerCase();
  const seen = type.startsWith('image') && Object.entries(IMAGES).find(([start]) => data?.startsWith(start))?.[1];
  return seen || (type.includes('/') ? type : `${type}/*`);
}

const FILE = {
  data: z.unknown().optional(),
  image: z.unknown().optional(),
  url: z.unknown().optional(),
  mediaType: maybeString,
  filename: maybeString,
};

const fileAs = <Type extends string>(type: Type, given: readonly string[], takesUrl = true) =>
  part(given, FILE).transform(({ data, image, url, mediaType, filename, providerOptions }, ctx): FilePart<Type> => {
    try {
      const value = data ?? image ?? url;
      if (value === undefined) throw new Error(`the file has no data, or ${REFERENCE}`);
      const source = sourceOf(value);
      if (source.url && !takesUrl) throw new Error("a tool's result cannot hold a file by its URL. Give its bytes");
      return { type, mediaType: mediaTypeOf(value, source.data, mediaType), ...source, filename, providerOptions };
    } catch (error) {
      ctx.addIssue((error as Error).message.replace(/\.$/, ''));
      return z.NEVER;
    }
  });

const text = part(['text'], { text: string });
const resultFile = fileAs(
  'file',
  [
    'file',
    'media',
    'file-data',
    'image-data',
    'file-url',
    'image-url',
    'file-id',
    'image-file-id',
    'file-reference',
    'image-file-reference',
  ],
  false,
);

const output = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['text', 'error-text']), value: string }),
  z.object({ type: z.literal(['json', 'error-json']), value: json }),
  z.object({ type: z.literal('content'), value: z.array(z.discriminatedUnion('type', [text, resultFile])) }),
  z
    .object({ type: z.literal('execution-denied'), reason: maybeString })
    .transform(({ reason }) => ({ type: 'error-text' as const, value: deniedText('', reason) })),
]);

const result = part(['tool-result'], {
  toolCallId: string,
  output: z.looseObject({ type: string, providerOptions }),
}).transform(({ output: given, toolCallId, providerOptions: own }, ctx) => {
  const { data, error } = output.safeParse(given);
  for (const { message, path } of error?.issues ?? [])
    ctx.addIssue({ code: 'custom', message, path: ['output', ...path] });
  return {
    type: 'tool-result' as const,
    toolCallId,
    output: data as ToolOutput,
    providerOptions: own ?? given.providerOptions,
    isDenied: given.type === 'execution-denied',
  };
});

const contentOf = <Part extends z.ZodType>(each: Part) =>
  z.preprocess((content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content), z.array(each));

const assistantPart = z.discriminatedUnion('type', [
  text,
  result,
  fileAs('file', ['file']),
  fileAs('reasoning-file', ['reasoning-file']),
  part(['reasoning'], { text: string }),
  part(['custom'], { kind: string }),
  part(['tool-call'], { toolCallId: string, toolName: string, input: json, providerExecuted: z.boolean().nullish() }),
  part(['tool-approval-request'], { approvalId: string, toolCallId: string }),
]);
const response = part(['tool-approval-response'], { approvalId: string, approved: z.boolean(), reason: maybeString });

const messages = z.array(
  z.discriminatedUnion('role', [
    z.object({ role: z.literal('system'), providerOptions, content: contentOf(text) }),
    z.object({
      role: z.literal('user'),
      providerOptions,
      content: contentOf(z.discriminatedUnion('type', [text, fileAs('file', ['file', 'image'])])),
    }),
    z.object({ role: z.literal('assistant'), providerOptions, content: contentOf(assistantPart) }),
    z.object({
      role: z.literal('tool'),
      providerOptions,
      content: z.array(z.discriminatedUnion('type', [result, response])),
    }),
  ]),
);

export type SavedMessage = z.output<typeof messages>[number];
export type SavedPart = SavedMessage['content'][number];

function read<Value>(schema: z.ZodType<Value>, given: unknown, what: string): Value {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const issues = error.issues.map(({ message, path }) => ({ message, path: [what, ...path] }));
  throw new RunchartError('invalid_input', `${describeIssues(issues)}.`);
}

export const readOutput = (given: unknown, what: string): ToolOutput => read(output, given, what);
export const readMessages = (given: unknown, what: string): SavedMessage[] => read(messages, given, what);
