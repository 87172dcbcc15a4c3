export interface Web {
  fetch(url: string, options?: { signal?: AbortSignal }): Promise<unknown>;
}
