import type { RunEvent } from '../../define/events.ts';
import type { Readers } from './event-queue.ts';

type Emit = (event: RunEvent) => void;

export interface Audience {
  /** Whoever iterates the Run. */
  readonly queue: Readers | undefined;
  readonly plugins: Emit | undefined;
  /** For a sub-agent: the Run above it, and the call that started it. */
  readonly above: { readonly reporter: Reporter; readonly callId: string } | undefined;
}

/** Tells the host what happens in a Run. */
export class Reporter {
  /** `undefined` when nobody listens, so that `emit?.(...)` builds no event. */
  readonly emit: Emit | undefined;
  readonly queue: Readers | undefined;
  readonly warnings: string[] = [];
  readonly #audience: Audience;
  #lastPause: string | undefined;
  /** By the id of a call that started early: its events, which must not come before its reply. */
  #heldBack: Map<string, RunEvent[]> | undefined;

  constructor(audience: Audience) {
    const { queue, plugins, above } = audience;
    this.#audience = audience;
    this.queue = queue;
    this.emit = queue || plugins || above?.reporter.emit ? this.#tell.bind(this) : undefined;
  }

  #tell(event: RunEvent): void {
    const { queue, plugins, above } = this.#audience;
    const held = this.#heldBack?.get('id' in event ? event.id : (('callId' in event && event.callId) as string));
    if (held) {
      held.push(event);
      return;
    }
    queue?.push(event);
    if (event.type !== 'finish') plugins?.(event); // They were told of it before they closed.
    above?.reporter.emit?.({ type: 'subagent', callId: above.callId, event });
  }

  holdBack(callId: string): void {
    this.#heldBack = (this.#heldBack ?? new Map()).set(callId, []);
  }

  /** The events of a call that is not kept go on being held back, for good. */
  letGo(callId: string): void {
    const held = this.#heldBack?.get(callId) ?? [];
    this.#heldBack?.delete(callId);
    for (const event of held) this.emit?.(event);
  }

  warn(message: string): void {
    if (this.warnings.includes(message)) return;
    for (let each: Reporter | undefined = this; each; each = each.#audience.above?.reporter)
      each.warnings.push(message);
    this.emit?.({ type: 'warning', message });
  }

  /** A refused answer takes the Run out of `paused` and back, which is no news. `key` tells one pause from another. */
  announcePause(key: string, event: RunEvent): void {
    if (key !== this.#lastPause) this.emit?.(event);
    this.#lastPause = key;
  }
}
