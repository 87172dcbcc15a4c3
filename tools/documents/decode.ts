import type { SourceDocument } from 'runchart';
import { parseMediaType } from './formats.ts';

const BOM_BYTES = 3;

/** Decodes as a browser does: by the BOM, the media type's charset or a tag in markup, and otherwise as UTF-8. */
export async function decode({ data, mediaType }: SourceDocument): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer');
  const { params, subtype } = parseMediaType(mediaType);
  return decodeBuffer(Buffer.from(data), {
    transportLayerEncodingLabel: params.get('charset') ?? undefined,
    defaultEncoding: 'utf-8',
    // Other text may quote a `<meta>` tag, which says nothing about its own encoding.
    maxBytes: /(html|xml)$/.test(subtype) ? undefined : BOM_BYTES,
  });
}
