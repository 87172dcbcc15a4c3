import { isA, messageOf } from '../../base/errors.ts';
import { copyPlain, type Json, jsonBound, nestsDeeperThan, toJsonText } from '../../base/json.ts';
import { MAX_DEPTH, MAX_MEDIA_BYTES } from '../../base/limits.ts';
import { ToolContent } from '../../define/content.ts';
import type { BoundedResult } from '../../thread/format.ts';
import { leftOut, textOf, textPart, toBase64, type UserPart } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import type { Size } from '../../thread/size.ts';
import { recordAt } from '../../thread/thread.ts';
import type { LiveCall } from '../live/live.ts';
import { redact } from './redact.ts';

/** The media types that providers take in a result. Any other would make them refuse the whole request. */
const TAKEN = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** Text and media for history. Media that is too large for its limit or for the Thread becomes a note. */
export function contentParts(parts: ToolContent['parts'], threadSize?: Size): UserPart[] {
  let used = 0;
  return parts.flatMap((part): UserPart[] => {
    if (part.type === 'text') return part.text.trim() ? [textPart(part.text.toWellFormed())] : [];
    const mediaType = part.mediaType.toLowerCase().replace('image/jpg', 'image/jpeg');
    const size = typeof part.data === 'string' ? Buffer.byteLength(part.data, 'base64') : part.data.byteLength;
    if (size > MAX_MEDIA_BYTES) return [leftOut(part, `its ${size} bytes are over the limit of 5 MiB`)];
    if (size === 0 || !TAKEN.test(mediaType))
      return [leftOut(part, size === 0 ? 'it is empty' : 'models do not take that type')];
    const data = toBase64(typeof part.data === 'string' ? Buffer.from(part.data, 'base64') : part.data);
    if (threadSize?.hasRoom(used + data.length + 2048) === false)
      return [leftOut(part, 'the Thread is near its size limit of 64 MiB')];
    used += data.length + 2048;
    return [{ type: 'file', mediaType, data, ...(part.filename && { filename: part.filename }) }];
  });
}

/** The most text that the model gets of this call. JSON may take six bytes to store one of them. */
export function maxBytesOf({ run, entry }: LiveCall): number {
  const { resultBytes, stepResultBytes } = run.setup.limits;
  const wanted = Math.min(entry?.tool.result?.maxBytes ?? resultBytes, stepResultBytes);
  const { size } = run.workspace.thread;
  return size.hasRoom(6 * wanted) ? wanted : Math.min(wanted, Math.max(256, Math.floor(size.room / 6)));
}

/** A tool's value without credentials: for the host, and as JSON for the model. */
interface Encoded {
  readonly value: unknown;
  readonly result: BoundedResult;
}

function encodeContent(call: LiveCall, content: ToolContent): Encoded {
  const safe = content.parts.map((part) => (part.type === 'text' ? redact(part, call.credentials) : part));
  const parts = contentParts(safe, call.run.workspace.thread.size);
  const value = content.value === undefined ? safe : redact(content.value, call.credentials);
  if (parts.some(({ type }) => type === 'file')) {
    return { value, result: { output: { type: 'content', value: parts }, bytes: Buffer.byteLength(textOf(parts)) } };
  }
  return { value, result: textResult('text', parts.map((part) => textOf([part])).join('\n') || 'null') };
}

/** A text that will be cut anyway is not parsed back. */
function resultOf(value: unknown, maxBytes: number): BoundedResult {
  if (typeof value === 'string' && value.trim() !== '') return textResult('text', value);
  if (typeof value === 'function' || (typeof value === 'object' && value !== null && Symbol.asyncIterator in value))
    throw new TypeError('It is a function or a stream, which would read as nothing.');
  // Most values are plain JSON already, and need neither a replacer nor a parse.
  const isPlain = jsonBound(value, MAX_DEPTH, 8 * maxBytes) < Infinity;
  const text = isPlain ? JSON.stringify(value) : toJsonText(value);
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBytes) return { output: { type: 'text', value: text }, bytes };
  if (isPlain) return { output: { type: 'json', value: copyPlain(value as Json, false) }, bytes };
  const json = JSON.parse(text);
  return {
    output: nestsDeeperThan(json, MAX_DEPTH) ? { type: 'text', value: text } : { type: 'json', value: json },
    bytes,
  };
}

/** The result of a step that gave `undefined`, which JSON does not have. */
export const NO_VALUE: BoundedResult = textResult('text', '');

/** A step's value is for its body, which needs all of it. One that is not JSON counts as too large. */
export function stepResultOf(value: unknown): BoundedResult {
  if (value === undefined) return NO_VALUE;
  try {
    const text = toJsonText(value);
    const json = JSON.parse(text);
    const isWhole = typeof value !== 'function' && !isA(value, ToolContent) && !nestsDeeperThan(json, MAX_DEPTH);
    if (isWhole) return { output: { type: 'json', value: json }, bytes: Buffer.byteLength(text) };
  } catch {}
  return { ...NO_VALUE, bytes: Infinity };
}

function encodeStep(call: LiveCall, given: unknown): Encoded {
  const result = stepResultOf(given);
  const isJson = result.output.type === 'json' && call.credentials;
  return { value: undefined, result: isJson ? stepResultOf(redact(result.output.value, call.credentials)) : result };
}

export function encodeValue(call: LiveCall, given: unknown): Encoded {
  if (call.step) return encodeStep(call, given);
  let value: unknown;
  try {
    if (given instanceof ToolContent) return encodeContent(call, given);
    value = redact(given, call.credentials);
    return { value, result: resultOf(value, maxBytesOf(call)) };
  } catch (error) {
    // The tool did its work, so the call is no failure that the model should try again.
    const why = messageOf(error).split('\n')[0];
    call.run.reporter.warn(`The result of '${recordAt(call).tool}' cannot be turned into JSON: ${why}`);
    return {
      value,
      result: textResult('text', '[The tool ran, but its result cannot be shown because it is not JSON.]'),
    };
  }
}

/** Turns a call's value into JSON, once, and says whether that is over the call's limit. */
export function takeValue(call: LiveCall, given: unknown): boolean {
  const { value, result } = encodeValue(call, given);
  call.value = value;
  call.result = result;
  return result.bytes > maxBytesOf(call);
}

function withNote(result: BoundedResult, note: string): BoundedResult {
  const { output } = result;
  const noted =
    output.type === 'content'
      ? { ...output, value: [textPart(note), ...output.value] }
      : textResult('text', note + outputText(output)).output;
  return { output: noted, bytes: result.bytes + Buffer.byteLength(note), cutFrom: result.bytes };
}

export function fitResult(call: LiveCall, hurry: boolean): void {
  const { run } = call;
  const scope = hurry ? call.link.scope : call.link.beginScope();
  const maxBytes = maxBytesOf(call);
  const bounded = (whole: BoundedResult): void => {
    call.result = cut(whole, maxBytes);
    scope.report({ type: 'bounded' });
  };

  const result = call.result as BoundedResult;
  const overflow = call.entry?.tool.result?.overflow;
  const { environment } = run.workspace.bindings;
  if (overflow === 'fail') {
    const size =
      result.bytes === Infinity ? 'is not JSON' : `has ${result.bytes} bytes, which is over the limit of ${maxBytes}`;
    const text = call.step
      ? `The step ran, but its value cannot be saved: it ${size}. Have it return less, such as an id.`
      : `The tool ran, but its result of ${result.bytes} bytes is over the limit of ${maxBytes} and cannot be shown.`;
    call.trouble = { code: 'result_too_large', text };
    scope.report({ type: 'unusable' });
  } else if (overflow === 'spill' && !hurry) {
    scope.run(
      () => {
        if (!environment) throw new Error('the Run has no bindings.environment');
        return environment.spill(call.id, outputText(result.output), scope.signal);
      },
      (path) => bounded(withNote(result, `[The whole result is in the file ${path}. It starts:]\n`)),
      (error) => {
        const { tool } = recordAt(call);
        run.reporter.warn(`The result of '${tool}' was cut, because it could not be spilled: ${messageOf(error)}`);
        bounded(result);
      },
    );
  } else bounded(result);
}
