/**
 * The services that built-in capabilities find in `ctx.deps`. The core only passes them on, except that it calls
 * `environment.spill` for a result with `overflow: 'spill'`.
 */

export interface Environment {
  /** Keeps the whole of an oversized result where the model can read it, and returns its path. */
  spill(name: string, text: string, signal: AbortSignal): Promise<string>;
}

export interface Web {
  fetch(url: string, options?: { signal?: AbortSignal }): Promise<unknown>;
}

export interface DocumentConverter {
  convert(document: { data: Uint8Array; mediaType: string }, options?: { signal?: AbortSignal }): Promise<unknown>;
}
