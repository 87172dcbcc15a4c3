/** Lets requests wait until something has changed. */
export class Changes {
  #count = 0;
  readonly #waiting = new Set<() => void>();

  /** An arrow function, so that it can be handed on. */
  readonly announce = (): void => {
    this.#count++;
    for (const wake of this.#waiting) wake();
  };

  /**
   * Resolves to the current version once that is not `seen`. Nobody announces what another process writes to the
   * store, so it also resolves after `patienceMs`.
   */
  async after(seen: string | undefined, patienceMs: number): Promise<string> {
    if (seen === String(this.#count)) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.#waiting.delete(wake);
          resolve();
        };
        const timer = setTimeout(wake, patienceMs);
        this.#waiting.add(wake);
      });
    }
    return String(this.#count);
  }
}
