import type { Awaitable } from '../../base/awaitable.ts';
import { is, type Shape } from '../../base/options.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Pending } from '../../thread/view.ts';

/** Who a request is from. */
export interface Caller {
  /** Every chat that the request can reach belongs to this owner. */
  readonly owner: string;
  /** Who answers, where several people share an owner's chats. The default is `owner`. */
  readonly by?: string | undefined;
  readonly bindings?: Bindings | undefined;
}

export interface HandlerOptions<Known extends Caller = Caller> {
  /** Runs first, for every request, and returns nothing to refuse it. It must leave the body unread. */
  authorize(request: Request): Awaitable<Known | undefined | null>;
  /** Whether this caller may approve or deny the call. Left out, a browser may only confirm what it left unattended. */
  canAnswer?(pending: Pending, caller: Known): Awaitable<boolean>;
  /**
   * Whether a caller who may approve this call may say "always allow". That approves the chat's later calls of the tool
   * on the same resources or `effectKey`, whatever their other arguments, and `canAnswer` is not asked about those.
   */
  canRemember?(pending: Pending, caller: Known): Awaitable<boolean>;
  /**
   * What a closed connection does to its Run. With the default, `'suspend'`, work that has started finishes, and no
   * call that acts starts until a person says so.
   */
  readonly onDisconnect?: 'suspend' | 'continue' | 'cancel' | undefined;
  /**
   * Gives this handler chats of its own, whichever agent serves them. Without it, a chat belongs to the agent that it
   * began with, by name, and is refused to any other.
   */
  readonly namespace?: string | undefined;
  /** Gets the errors whose text the browser is not given. The default is `console.error`. */
  onError?(error: unknown): unknown;
  /** Gets work that may outlive its response, for hosts that would otherwise freeze the process. */
  waitUntil?(work: Promise<void>): unknown;
}

export const OPTIONS_SHAPE: Shape = {
  authorize: is.function,
  canAnswer: is.function,
  canRemember: is.function,
  onDisconnect: is.oneOf('suspend', 'continue', 'cancel'),
  namespace: is.string,
  onError: is.function,
  waitUntil: is.function,
};
