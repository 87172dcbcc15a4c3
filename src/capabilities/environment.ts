export interface Environment {
  /** Keeps the whole of an oversized result where the model can read it, and returns its path. */
  spill(name: string, text: string, signal: AbortSignal): Promise<string>;
}
