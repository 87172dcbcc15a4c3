import { extname } from 'node:path';
import { MIMEType } from 'node:util';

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
  ['.json', 'application/json'],
  // The default converter reads none of these, but a host's may.
  ['.doc', 'application/msword'],
  ['.rtf', 'application/rtf'],
  ['.odt', 'application/vnd.oasis.opendocument.text'],
  ['.xlsx', 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet'],
  ['.pptx', 'application/vnd.openxmlformats-officedocument.presentationml.presentation'],
]);

export const mediaTypeOf = (path: string): string => BY_EXTENSION.get(extname(path).toLowerCase()) ?? UNKNOWN_TYPE;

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
  return /^text\/|[/+](json|xml|yaml|javascript)$/.test(essence) ? 'text' : undefined;
}
