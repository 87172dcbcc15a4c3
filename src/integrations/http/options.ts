import type { Awaitable } from '../../base/awaitable.ts';
import { is, type Shape } from '../../base/options.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Pending } from '../../thread/view.ts';

/** Who a request is from. */
export interface Caller {
  /** Every chat that the request can reach belongs to this owner. */
  readonly owner: string;
  readonly bindings?: Bindings | undefined;
}

export interface ChatOptions<Known extends Caller = Caller> {
  /** Runs first, for every request, and returns nothing to refuse it. It must leave the body unread. */
  authorize(request: Request): Awaitable<Known | undefined | null>;
  /** Whether this caller may approve or deny the call. Left out, no browser may. */
  canAnswer?(pending: Pending, caller: Known): Awaitable<boolean>;
  /** What a closed connection does to its Run. The default, `'suspend'`, lets work that has started finish. */
  readonly onDisconnect?: 'suspend' | 'continue' | 'cancel' | undefined;
  /** The major version of `ai` in the browser. From 7, it can take back the text of a request that is sent again. */
  readonly clientVersion?: 6 | 7 | undefined;
  /** Gets the errors whose text the browser is not given. The default is `console.error`. */
  onError?(error: unknown): unknown;
  /** Gets work that may outlive its response, for hosts that would otherwise freeze the process. */
  waitUntil?(work: Promise<void>): unknown;
}

export const OPTIONS_SHAPE: Shape = {
  authorize: is.function,
  canAnswer: is.function,
  onDisconnect: is.oneOf('suspend', 'continue', 'cancel'),
  clientVersion: (version) => (version === 6 || version === 7 ? undefined : '6 or 7'),
  onError: is.function,
  waitUntil: is.function,
};
