import { messageOf } from '../base/errors.ts';
import { isObject, type Json, type JsonObject, jsonBound, nestsDeeperThan, wellFormedJson } from '../base/json.ts';
import { MAX_ARGUMENT_BYTES, MAX_DEPTH } from '../base/limits.ts';
import { type AssistantPart, type FilePart, LEGAL_NAME, type Message, toBase64 } from '../thread/messages.ts';
import { inexactNumberIn } from './numbers.ts';
import type { Content } from './spec.ts';

/** A private copy that is the same after a trip through JSON. */
const stable = <Value>(value: Value): Value => JSON.parse(wellFormedJson(value));

export type Arguments = { readonly input: JsonObject; readonly problem?: string };

/** History always gets an object, whatever the model wrote. */
export function parseArguments(text: unknown, maxBytes = MAX_ARGUMENT_BYTES): Arguments {
  const refused = (problem: string): Arguments => ({ input: {}, problem });
  if (typeof text !== 'string') return parseArguments(JSON.stringify(text ?? {}));
  if (text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes) {
    return refused('they are larger than the limit of 4 MiB');
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (text.trim() === '') return { input: {} };
    return refused(`they are not valid JSON (${messageOf(error).slice(0, 200).toWellFormed()})`);
  }
  if (!isObject(value)) {
    return refused(
      `they must be a JSON object, not ${value === null ? 'null' : Array.isArray(value) ? 'an array' : `a ${typeof value}`}`,
    );
  }
  if (jsonBound(value, MAX_DEPTH) < Infinity) return { input: value as JsonObject };
  if (nestsDeeperThan(value, MAX_DEPTH)) return refused(`they are nested deeper than the limit of ${MAX_DEPTH} levels`);
  // Lone surrogates, -0 and numbers out of range parse into something else than they would be saved as.
  return { input: stable(value as JsonObject) };
}

/** The model's arguments for a call that runchart runs, which must mean exactly what the model wrote. */
export function parseExactly(text: unknown): Arguments {
  const parsed = parseArguments(text);
  const problem = parsed.problem ?? inexactNumberIn(typeof text === 'string' ? text : JSON.stringify(parsed.input));
  return problem === undefined ? parsed : { input: {}, problem };
}

export function legalName(name: unknown): string {
  if (typeof name === 'string' && LEGAL_NAME.test(name)) return name;
  return `_${String(name ?? '')
    .slice(0, 63)
    .replace(/[^\w-]/g, '_')}`;
}

function fileData(data: Extract<Content, { mediaType: string }>['data']): Pick<FilePart, 'data' | 'url'> {
  if (typeof data === 'string' || data instanceof Uint8Array) return { data: toBase64(data) };
  return data.type === 'url' ? { url: String(data.url) } : { data: toBase64(data.data) };
}

function shallow(value: Json): Json {
  return nestsDeeperThan(value, MAX_DEPTH) ? wellFormedJson(value) : stable(value);
}

function withoutOptions(content: Content): AssistantPart | undefined {
  switch (content.type) {
    case 'text':
    case 'reasoning':
      return content.text || content.providerMetadata
        ? { type: content.type, text: content.text.toWellFormed() }
        : undefined;
    case 'file':
    case 'reasoning-file':
      return { type: content.type, mediaType: content.mediaType, ...fileData(content.data) };
    case 'custom':
      return { type: 'custom', kind: content.kind };
    case 'tool-call': {
      const { toolCallId, toolName, input } = content;
      return { type: 'tool-call', toolCallId, toolName, input: parseArguments(input).input, providerExecuted: true };
    }
    case 'tool-result': {
      if (content.preliminary) return undefined;
      const { toolCallId, toolName, isError } = content;
      const value = shallow(content.result);
      if (!isError && typeof value === 'string')
        return { type: 'tool-result', toolCallId, toolName, output: { type: 'text', value } };
      return { type: 'tool-result', toolCallId, toolName, output: { type: isError ? 'error-json' : 'json', value } };
    }
    default:
      return undefined;
  }
}

/** Provider metadata goes back as provider options, unchanged. */
export const withOptions = <Part extends AssistantPart>(part: Part, { providerMetadata }: Content): Part =>
  providerMetadata ? { ...part, providerOptions: stable(providerMetadata) } : part;

/** The history form of any content but a local call; `undefined` for what history does not keep. */
export function historyPart(content: Content): AssistantPart | undefined {
  const part = withoutOptions(content);
  return part && withOptions(part, content);
}

/** Providers refuse a message that has nothing but reasoning and blank text. */
export function hasSubstance(part: Message['content'][number]): boolean {
  if (part.type === 'text') return part.text.trim() !== '';
  // Anthropic's custom parts are markers that its package does not send back.
  if (part.type === 'custom') return !part.kind.startsWith('anthropic.');
  return part.type !== 'reasoning' && part.type !== 'reasoning-file';
}
