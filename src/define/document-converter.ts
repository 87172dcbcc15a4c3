export interface SourceDocument {
  readonly data: Uint8Array;
  /** As in a `Content-Type` header, so it may carry a charset. */
  readonly mediaType: string;
  /** What relative links start from. It is never fetched. */
  readonly url?: string | undefined;
}

export interface ConvertedDocument {
  /** Markdown, or plain text. */
  readonly text: string;
  readonly title?: string | undefined;
}

/** How a Run turns documents into text: with local parsers, or through the host's OCR or conversion service. */
export interface DocumentConverter {
  /** Throws `ToolError` for a document that it cannot read. The bytes are not to be trusted. */
  convert(
    document: SourceDocument,
    options?: { readonly signal?: AbortSignal | undefined },
  ): Promise<ConvertedDocument>;
}
