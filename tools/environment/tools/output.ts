/** Keeps the start and the end of a stream, in fixed memory. A command's first error and its summary are both there. */
export class BoundedOutput {
  readonly #head: Buffer;
  /** A ring. */
  readonly #tail: Buffer;
  #size = 0;

  constructor(maxBytes: number) {
    this.#head = Buffer.alloc(Math.floor(maxBytes / 2));
    this.#tail = Buffer.alloc(Math.floor(maxBytes / 2));
  }

  add(chunk: Uint8Array): void {
    const half = this.#head.length;
    if (this.#size < half) this.#head.set(chunk.subarray(0, half - this.#size), this.#size);
    this.#size += chunk.length;
    const last = chunk.subarray(-half);
    const at = (this.#size - last.length) % half;
    this.#tail.set(last.subarray(0, half - at), at);
    this.#tail.set(last.subarray(half - at));
  }

  toString(): string {
    const half = this.#head.length;
    const head = this.#head.subarray(0, this.#size);
    const at = this.#size % half;
    const ring = Buffer.concat([this.#tail.subarray(at), this.#tail.subarray(0, at)]);
    const tail = ring.subarray(half - Math.min(half, this.#size - head.length));
    const whole = this.#size <= 2 * half ? Buffer.concat([head, tail]) : undefined;
    if (whole && Buffer.byteLength(whole.toString()) <= 2 * half) return whole.toString();
    // Each byte that is not UTF-8 becomes three, so the text is measured again.
    const start = Buffer.from((whole ?? head).toString()).subarray(0, half);
    const end = Buffer.from((whole ?? tail).toString()).subarray(-half);
    const trimmed = (part: Buffer): string => part.toString().replace(/^\uFFFD{1,3}|\uFFFD$/g, '');
    return `${trimmed(start)}\n[The middle is cut: ${this.#size} bytes in all.]\n${trimmed(end)}`;
  }
}
