import { ToolError } from 'runchart';
import { z } from 'zod';
import { isBinary } from './environment/text.ts';

const BOM_BYTES = 3;

interface Decoder {
  write(chunk: Uint8Array): string;
  end(): string | undefined;
}

function nodeDecoder(encoding: string | undefined): Decoder {
  const decoder = new TextDecoder(encoding, { fatal: encoding === undefined });
  return { write: (chunk) => decoder.decode(chunk, { stream: true }), end: () => decoder.decode() };
}

/**
 * Node's own decoders are ICU's, which take many names for narrower sets than browsers and Windows do, and then give
 * wrong letters. So they read only Unicode, and what iconv-lite lacks.
 */
async function decoderOf(encoding: string | undefined): Promise<Decoder | undefined> {
  if (encoding === undefined || /^UTF-(8|16LE|16BE)$/.test(encoding)) return nodeDecoder(encoding);
  if (/^(base64|hex)$/i.test(encoding)) return undefined;
  const { default: iconv } = await import('iconv-lite');
  // A browser reads GBK as its superset.
  const name: string = encoding === 'GBK' ? 'gb18030' : encoding;
  if (iconv.encodingExists(name)) {
    const decoder = iconv.getDecoder(name);
    return { write: (chunk) => decoder.write(Buffer.from(chunk)), end: () => decoder.end() };
  }
  try {
    return nodeDecoder(encoding);
  } catch {
    return undefined;
  }
}

async function isEncoding(label: string): Promise<boolean> {
  const encoding = await statedEncoding(new Uint8Array(), { label });
  return encoding !== undefined && (await decoderOf(encoding)) !== undefined;
}

export const ENCODING = z
  .string()
  .trim()
  .refine(isEncoding, 'It is no known encoding. Write it as in HTML, such as windows-1252, shift_jis or utf-16le')
  .optional()
  .describe('Only for text that is not UTF-8, such as windows-1252 or shift_jis.');

/** What names the encoding of a text, apart from its BOM. */
export interface Labels {
  readonly label?: string | undefined;
  /** Whether a `<meta>` tag or an XML declaration counts. Other text may only be quoting one. */
  readonly isMarkup?: boolean;
}

/** The encoding that a text is said to have, found as a browser finds it. Nothing is guessed from the content. */
export async function statedEncoding(start: Uint8Array, { label, isMarkup }: Labels): Promise<string | undefined> {
  const { getEncoding } = await import('encoding-sniffer/sniffer');
  function sniffed(maxBytes: number | undefined): string | undefined {
    const options = { transportLayerEncodingLabel: label, maxBytes };
    const encoding = getEncoding(start, { ...options, defaultEncoding: 'utf-8' });
    return encoding === getEncoding(start, { ...options, defaultEncoding: 'windows-1252' }) ? encoding : undefined;
  }
  const named = sniffed(BOM_BYTES);
  // HTML lacks some common names, such as cp949 and cp850.
  if (!named && label && (await decoderOf(label))) return label;
  return isMarkup ? sniffed(undefined) : named;
}

const notUtf8 = (): ToolError =>
  new ToolError(
    'The file is not UTF-8 text, and does not name its encoding. If it is text, call again with the encoding that suits its origin, such as windows-1252, shift_jis or gbk, and check that the result makes sense. With utf-8, the bytes that do not fit are marked.',
  );

const hasNul = (): ToolError =>
  new ToolError(
    'The file has NUL bytes, so it is binary or at least not UTF-8 text. If it is UTF-16, call again with the encoding utf-16le or utf-16be. To read it all the same, give utf-8.',
  );

/**
 * A text in pieces, without its BOM. With no stated encoding it has to be UTF-8. With one, a stray byte becomes U+FFFD,
 * and so does a last character that is cut off.
 */
export async function* decoded(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  encoding: string | undefined,
): AsyncGenerator<string> {
  const decoder = await decoderOf(encoding);
  if (!decoder) throw new ToolError(`The text is in the encoding ${encoding}, which cannot be read.`);
  let isFirst = true;
  for await (const chunk of chunks) {
    let text: string;
    try {
      text = decoder.write(chunk);
    } catch {
      throw notUtf8();
    }
    if (isFirst && encoding !== 'UTF-8' && isBinary(Buffer.from(text.slice(0, 8000)))) throw hasNul();
    isFirst = false;
    yield text;
  }
  try {
    yield decoder.end() ?? '';
  } catch {
    yield '\uFFFD';
  }
}

/** The note that goes with a text which may have lost characters. */
export const lossNotes = (text: string, encoding = 'UTF-8'): string[] =>
  text.includes('\uFFFD')
    ? [
        `[\uFFFD may stand for bytes that are not ${encoding}. If the text is in another encoding, call again with that.]`,
      ]
    : [];
