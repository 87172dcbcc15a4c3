export interface WebOptions {
  readonly signal?: AbortSignal | undefined;
  /** Asked before a redirect is followed. On `false`, the redirect itself is the response. */
  readonly mayFollow?: ((target: URL) => boolean) | undefined;
}

export interface WebResponse {
  /** Where the response came from, after redirects. */
  readonly url: string;
  readonly status: number;
  /** The `Content-Type` header, parameters included. */
  readonly mediaType: string;
  /** The body, decompressed. */
  readonly data: Uint8Array;
  /** The body is longer than `data`. */
  readonly truncated?: boolean;
  /** The absolute target of a redirect that was not followed. */
  readonly location?: string;
}

/** How a Run reaches the web: directly, or through the host's proxy, cache or browser. */
export interface Web {
  /** Gets a URL that the model wrote. An HTTP error is a response; a refusal or failure is a `ToolError`. */
  fetch(url: string, options?: WebOptions): Promise<WebResponse>;
}
