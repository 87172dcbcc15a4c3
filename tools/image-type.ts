import { fileTypeFromBuffer } from 'file-type';

const TAKEN = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/**
 * The media type of an image that models take. It goes by content, not by a name or a header: a provider refuses the
 * whole request over an image of another type than it claims.
 */
export async function imageTypeOf(start: Uint8Array): Promise<string | undefined> {
  const found = await fileTypeFromBuffer(start);
  return TAKEN.find((type) => type === found?.mime);
}
