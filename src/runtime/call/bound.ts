import { messageOf } from '../../base/errors.ts';
import { nestsDeeperThan, toJsonText } from '../../base/json.ts';
import { MAX_DEPTH, MAX_MEDIA_BYTES } from '../../base/limits.ts';
import { ToolContent } from '../../define/content.ts';
import type { BoundedResult } from '../../thread/format.ts';
import { leftOut, textOf, textPart, toBase64, type UserPart } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import type { Size } from '../../thread/size.ts';
import { CallContext } from './context.ts';
import type { LiveCall } from './live-call.ts';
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
  const wanted = Math.min(entry?.tool.result?.maxBytes ?? run.limits.resultBytes, run.limits.stepResultBytes);
  const { size } = run.thread;
  return size.hasRoom(6 * wanted) ? wanted : Math.min(wanted, Math.max(256, Math.floor(size.room / 6)));
}

function encodeContent(call: LiveCall, content: ToolContent): BoundedResult {
  const safe = content.parts.map((part) => (part.type === 'text' ? redact(part, call.credentials) : part));
  const parts = contentParts(safe, call.run.thread.size);
  call.value = content.value === undefined ? safe : redact(content.value, call.credentials);
  if (parts.some(({ type }) => type === 'file')) {
    return { output: { type: 'content', value: parts }, bytes: Buffer.byteLength(textOf(parts)) };
  }
  return textResult('text', parts.map((part) => textOf([part])).join('\n') || 'null');
}

/** A text that will be cut anyway is not parsed back. */
function encode(call: LiveCall, given: unknown, maxBytes: number): BoundedResult {
  if (given instanceof ToolContent) return encodeContent(call, given);
  const value = redact(given, call.credentials);
  call.value = value;
  if (typeof value === 'string' && value.trim() !== '') return textResult('text', value);
  const text = toJsonText(value);
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBytes) return { output: { type: 'text', value: text }, bytes };
  const json = JSON.parse(text);
  return {
    output: nestsDeeperThan(json, MAX_DEPTH) ? { type: 'text', value: text } : { type: 'json', value: json },
    bytes,
  };
}

/** Turns a call's value into JSON, once, and says whether that is over the call's limit. */
export function takeValue(call: LiveCall, value: unknown): boolean {
  const maxBytes = maxBytesOf(call);
  try {
    call.result = encode(call, value, maxBytes);
  } catch (error) {
    // The tool did its work, so the call is no failure that the model should try again.
    call.run.warn(`The result of '${call.record.tool}' cannot be turned into JSON: ${messageOf(error).split('\n')[0]}`);
    call.result = textResult('text', '[The tool ran, but its result cannot be shown because it is not JSON.]');
  }
  return call.result.bytes > maxBytes;
}

function withNote(result: BoundedResult, note: string): BoundedResult {
  const { output } = result;
  const noted =
    output.type === 'content'
      ? { ...output, value: [textPart(note), ...output.value] }
      : textResult('text', note + outputText(output)).output;
  return { output: noted, bytes: result.bytes + Buffer.byteLength(note), cutFrom: result.bytes };
}

export function bound(call: LiveCall, hurry: boolean): void {
  const { run } = call;
  const maxBytes = maxBytesOf(call);
  const bounded = (whole: BoundedResult): void => {
    if (call.ended) return;
    call.result = cut(whole, maxBytes);
    call.report({ type: 'bounded' });
  };

  const result = call.result as BoundedResult;
  const overflow = call.entry?.tool.result?.overflow;
  const { environment } = run.bindings;
  if (overflow === 'fail') {
    const text = `The tool ran, but its result of ${result.bytes} bytes is over the limit of ${maxBytes} and cannot be shown.`;
    call.report({ type: 'unusable' }, { code: 'result_too_large', text });
  } else if (overflow === 'spill' && !hurry) {
    const spill = async (): Promise<string> => {
      if (!environment) throw new Error('the Run has no bindings.environment');
      return environment.spill(call.id, outputText(result.output), new CallContext(call).signal);
    };
    spill().then(
      (path) => bounded(withNote(result, `[The whole result is in the file ${path}. It starts:]\n`)),
      (error) => {
        if (!call.ended)
          run.warn(`The result of '${call.record.tool}' was cut, because it could not be spilled: ${messageOf(error)}`);
        bounded(result);
      },
    );
  } else bounded(result);
}
