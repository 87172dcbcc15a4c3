import type { SourceDocument } from 'runchart';
import { decoded, lossNotes, statedEncoding } from '../encoding.ts';
import { parseMediaType } from './formats.ts';

export interface Decoded {
  readonly text: string;
  /** What the reader has to know about characters that were lost. */
  readonly notes: readonly string[];
}

/** Decodes by the BOM, the media type's charset or a tag in markup. A text with none of them has to be UTF-8. */
export async function decode({ data, mediaType }: SourceDocument): Promise<Decoded> {
  const { params, subtype } = parseMediaType(mediaType);
  const labels = { label: params.get('charset') ?? undefined, isMarkup: /(html|xml)$/.test(subtype) };
  const encoding = await statedEncoding(data, labels);
  let text = '';
  for await (const piece of decoded([data], encoding)) text += piece;
  return { text, notes: lossNotes(text, encoding) };
}
