import type { Failure } from '../../machines/domain.ts';

/** Why something was refused before it ran. `run()` rejects with these, and the Thread stays as it was. */
export type RefusalCode =
  | 'invalid_definition'
  | 'invalid_input'
  | 'invalid_bindings'
  | 'invalid_state'
  | 'invalid_answer'
  | 'invalid_store'
  | 'unsupported_input'
  | 'unknown_call'
  | 'conflict'
  | 'forbidden'
  | 'not_found'
  | 'calls_pending'
  | 'prompt_refused'
  | 'policy_required'
  | 'store_required'
  | 'state_limit'
  | 'run_ended'
  | 'missing_dependency';

/** Why a Run did not complete. */
export type RunErrorCode =
  | Failure
  | 'provider_error'
  | 'context_overflow'
  | 'callback_failed'
  | 'store_failed'
  | 'lease_lost'
  | 'temporal_failed'
  | 'keeps_crashing'
  | 'cancelled'
  | 'suspended'
  | 'internal';

/** Why a call did not end `ok`. */
export type CallErrorCode =
  | 'invalid_arguments'
  | 'unknown_tool'
  | 'call_refused'
  | 'model_retry'
  | 'tool_error'
  | 'tool_threw'
  | 'credentials_failed'
  | 'result_too_large'
  | 'steps_changed'
  | 'denied'
  | 'cancelled'
  | 'timeout'
  | 'interrupted';

export type ErrorCode = RefusalCode | RunErrorCode | CallErrorCode;

export class RunchartError extends Error {
  override readonly name = 'RunchartError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  /** Leaves out `cause`, which may hold a whole request or a secret. */
  toJSON(): { name: string; code: ErrorCode; message: string } {
    return { name: this.name, code: this.code, message: this.message };
  }
}

/**
 * Throw it to have the model correct its arguments or output. The model sees the message; it uses up `retries`.
 *
 * @example
 * if (to <= from) throw new ModelRetry('The slot must end after it starts.');
 */
export class ModelRetry extends Error {
  override readonly name = 'ModelRetry';
}

/**
 * Throw it when a call certainly failed. The model sees the message.
 *
 * @example
 * if (response.status === 404) throw new ToolError('There is no such order.');
 */
export class ToolError extends Error {
  override readonly name = 'ToolError';
}

/**
 * Throw it when a call went wrong and may have taken effect. It ends `unknown`, and the model sees the message.
 *
 * @example
 * if (response.status === 504) throw new UncertainError('The bank did not answer in time.');
 */
export class UncertainError extends Error {
  override readonly name = 'UncertainError';
}

/** `instanceof` that is safe on anything that can be thrown, such as a revoked proxy. */
export function isA<Instance>(thrown: unknown, type: new (...args: never[]) => Instance): thrown is Instance {
  try {
    return thrown instanceof type;
  } catch {
    return false;
  }
}

export const isForModel = (thrown: unknown): thrown is ModelRetry | ToolError =>
  isA(thrown, ToolError) || isA(thrown, ModelRetry);

/** The text of anything that was thrown. It never throws itself, whatever getters or proxies the value has. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown);
    return 'message' in thrown && typeof thrown.message === 'string' ? thrown.message : `${JSON.stringify(thrown)}`;
  } catch {
    return 'a value that cannot be shown';
  }
}

/** Keeps a RunchartError, and wraps anything else as `<what>: <its message>`. */
export const asError = (thrown: unknown, code: ErrorCode, what: string): RunchartError =>
  isA(thrown, RunchartError) ? thrown : new RunchartError(code, `${what}: ${messageOf(thrown)}`, { cause: thrown });

/** Runs a host's callback, and names it in the error if it throws. */
export async function callHost<Value>(name: string, callback: () => Value | PromiseLike<Value>): Promise<Value> {
  try {
    return await callback();
  } catch (thrown) {
    throw asError(thrown, 'callback_failed', `${name} threw`);
  }
}

export const unexpected = (thrown: unknown): RunchartError =>
  asError(thrown, 'internal', 'runchart failed unexpectedly; please report this');
