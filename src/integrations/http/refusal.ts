import { type ErrorCode, RunchartError } from '../../base/errors.ts';

/** A request that is turned away. Unlike any other error's, its text is written for the browser. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: ErrorCode;

  constructor(status: number, code: ErrorCode, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Plain text, because `useChat` shows the body as the error's message. */
  toResponse(): Response {
    const headers = {
      'content-type': 'text/plain; charset=utf-8',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
      'runchart-error': this.code,
    };
    return new Response(this.message, { status: this.status, headers });
  }
}

export const malformed = (problem: string): Refusal => new Refusal(400, 'invalid_input', problem);

export const busy = (): Refusal =>
  new Refusal(409, 'conflict', 'The agent is still working in this chat. Send this again when it has finished.');

/** A Run's own words for these name Threads, and may quote what a host's callback threw. */
const CAUSED_BY_BROWSER: Partial<Record<ErrorCode, readonly [status: number, message: string]>> = {
  invalid_answer: [400, "A client tool's output does not fit that tool's output schema. The call still waits."],
  unknown_call: [409, 'A call in this chat can no longer take that answer. Send a new message.'],
  unsupported_input: [400, "The model cannot fetch that file's URL. Send the file as a data URL."],
  state_limit: [413, 'The chat would grow past the limit of 64 MiB. Send less, or start a new chat.'],
  prompt_refused: [422, 'The agent does not take this message. Change it, and send it again.'],
  forbidden: [403, 'This chat belongs to someone else.'],
};

export const codeOf = (error: unknown): ErrorCode => (error instanceof RunchartError ? error.code : 'internal');

/** For `catch`, where a conflict only means that the Thread must be read again. */
export function unlessConflict(error: unknown): undefined {
  if (codeOf(error) !== 'conflict') throw error;
}

/** A `preparePrompt` hook speaks to the user by throwing this error itself. Whatever else it throws is a `cause`. */
const isForUser = (error: unknown): error is RunchartError =>
  codeOf(error) === 'prompt_refused' && !Object.hasOwn(error as Error, 'cause');

/** What the browser is told of any error. The host is told of those whose text it would otherwise never see. */
export function refusalOf(error: unknown, report: (error: unknown) => void): Refusal {
  if (error instanceof Refusal) return error;
  if (isForUser(error)) return new Refusal(422, error.code, error.message);
  const code = codeOf(error);
  const [status, message] = CAUSED_BY_BROWSER[code] ?? [500, failureText(code)];
  if (status === 500 || code === 'prompt_refused') report(error);
  return new Refusal(status, code, message);
}

const failureText = (code?: ErrorCode): string => `The agent could not finish${code ? ` (${code})` : ''}.`;

/** A Run that failed. A Thread that is older than its journal has no code. */
export const failure = (code?: ErrorCode): Refusal => new Refusal(500, code ?? 'internal', failureText(code));
