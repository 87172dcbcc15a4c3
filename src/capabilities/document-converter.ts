export interface DocumentConverter {
  convert(document: { data: Uint8Array; mediaType: string }, options?: { signal?: AbortSignal }): Promise<unknown>;
}
