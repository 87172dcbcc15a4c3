// What a page and `chatHandler` say to each other, beyond the AI SDK's own protocol.
import type { ThreadStatus } from '../../store/contract.ts';

/** What a call waits for, as far as the caller may know. */
export interface CallWait {
  readonly kind: 'approval' | 'event' | 'timer';
  /** If false, show that the call waits, and no buttons. */
  readonly canAnswer: boolean;
  /** Why a check asked. It is written for the approver, and sent to nobody else. */
  readonly reason?: string | undefined;
  /** What a managed tool's call would touch. It too is sent only to an approver. */
  readonly resources?: readonly string[] | undefined;
  /** In milliseconds since the epoch. */
  readonly expiresAt?: number | undefined;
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
