// What a page and `chatHandler` say to each other, beyond the AI SDK's own protocol.
import type { ThreadStatus } from '../../store/contract.ts';
import type { Pending } from '../../thread/view.ts';

/** What a call waits for, as far as the caller may know. */
export interface CallWait {
  readonly kind: Pending['kind'];
  /** The name that the tool gave to `ctx.ask`, `ctx.waitFor` or `ctx.sleep`. */
  readonly name?: string | undefined;
  /** When it is too late, or a timer is due, in milliseconds since the epoch. */
  readonly expiresAt?: number | undefined;
  /** Where it matters who approves: how many must, how many have, and whether this caller is among those. */
  readonly needs?: number | undefined;
  readonly approvals?: number | undefined;
  readonly hasApproved?: boolean | undefined;
  /** If false, show that the call waits, and no buttons. The fields below are written for an approver, and are left out. */
  readonly canAnswer: boolean;
  /** The caller may answer with `remember`. */
  readonly canRemember?: boolean | undefined;
  readonly reason?: string | undefined;
  readonly details?: unknown;
  /** What a managed tool's call would touch. */
  readonly resources?: readonly string[] | undefined;
  readonly approvedBy?: readonly string[] | undefined;
}

/** What a tool part has in `callProviderMetadata.runchart`, which every release of the client keeps. */
export interface CallMetadata {
  readonly wait?: CallWait | undefined;
  /** For a client tool with `idempotency: 'key'`. */
  readonly idempotencyKey?: string | undefined;
  /** Tells an `output-error` that is no failure of the tool's. */
  readonly outcome?: 'cancelled' | 'unknown' | undefined;
}

/** The `errorText` of a call that the model began to write, in a reply that did not count. */
export const NEVER_MADE = 'The model did not finish writing this call.';

/** The AI SDK's `UIMessage`, as far as runchart reads one. */
export interface Message<Part = { readonly type: string }> {
  readonly id: string;
  readonly role: string;
  readonly parts: readonly Part[];
}

/** The answer to `GET <chat id>/changes`. */
export interface Changes<Shown = Message> {
  /** Pass it as `since`, to get a 204 until the chat has changed. */
  readonly version: string;
  readonly messages: readonly Shown[];
  /** Left out for a chat that has no message yet. */
  readonly status?: ThreadStatus | undefined;
  /** `GET <chat id>/stream` has more than `messages`. */
  readonly goesOn: boolean;
}

/** An answer in the body of `POST <chat id>/answers`. */
export interface PageAnswer {
  readonly toolCallId: string;
  readonly state: string;
  readonly output?: unknown;
  readonly errorText?: string | undefined;
  readonly approval?:
    | { readonly id: string; readonly approved?: boolean; readonly reason?: string; readonly remember?: boolean }
    | undefined;
}
