import type { SourceDocument } from 'runchart';
import { parseMediaType } from './formats.ts';

/** Decodes as a browser does: by the BOM, the media type's charset or a `<meta>` tag, and otherwise as UTF-8. */
export async function decode({ data, mediaType }: SourceDocument): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer');
  const transportLayerEncodingLabel = parseMediaType(mediaType).params.get('charset') ?? undefined;
  return decodeBuffer(Buffer.from(data), { transportLayerEncodingLabel, defaultEncoding: 'utf-8' });
}
