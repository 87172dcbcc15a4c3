import { extname } from 'node:path';
import { MIMEType } from 'node:util';
import { fileTypeFromBuffer } from 'file-type';
import { statedEncoding } from '../encoding.ts';
import { isBinary } from '../environment/text.ts';

export type Format = 'pdf' | 'docx' | 'html' | 'text';

export const UNKNOWN_TYPE = 'application/octet-stream';
const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';

const BY_EXTENSION = new Map([
  ['.pdf', 'application/pdf'],
  ['.docx', DOCX],
  ['.html', 'text/html'],
  ['.htm', 'text/html'],
  ['.xhtml', 'application/xhtml+xml'],
  ['.txt', 'text/plain'],
  ['.md', 'text/markdown'],
  ['.csv', 'text/csv'],
  ['.tsv', 'text/tab-separated-values'],
  ['.xml', 'application/xml'],
  ['.json', 'application/json'],
  // The default converter reads none of these, but a host's may.
  ['.doc', 'application/msword'],
  ['.rtf', 'application/rtf'],
  ['.odt', 'application/vnd.oasis.opendocument.text'],
  ['.xlsx', 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet'],
  ['.pptx', 'application/vnd.openxmlformats-officedocument.presentationml.presentation'],
]);

/** By the file's extension, or else by its content. Whatever is of no known format is taken for text. */
export async function mediaTypeOf(path: string, data: Uint8Array): Promise<string> {
  const named = BY_EXTENSION.get(extname(path).toLowerCase());
  if (named) return named;
  // Some signatures are so short that text has them by chance: the BOM of UTF-16 is also how MPEG audio starts.
  const found = (await statedEncoding(data, {})) ? undefined : (await fileTypeFromBuffer(data))?.mime;
  return found && (isBinary(data) || formatOf(parseMediaType(found))) ? found : 'text/plain';
}

/** The media type with the encoding that the model gave, if it gave one. */
export function withEncoding(mediaType: string, encoding: string | undefined): string {
  if (encoding === undefined) return mediaType;
  const type = parseMediaType(mediaType);
  type.params.set('charset', encoding);
  return String(type);
}

export function parseMediaType(mediaType: string): MIMEType {
  try {
    return new MIMEType(mediaType);
  } catch {
    return new MIMEType(UNKNOWN_TYPE);
  }
}

export function formatOf({ essence }: MIMEType): Format | undefined {
  if (essence === 'application/pdf') return 'pdf';
  if (essence === DOCX) return 'docx';
  if (essence === 'text/html' || essence === 'application/xhtml+xml') return 'html';
  return /^text\/|[/+-](json|jsonl|ndjson|xml|yaml|toml|csv|sql|sh|javascript)$/.test(essence) ? 'text' : undefined;
}
