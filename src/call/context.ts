import type { Progress, ToolContext } from '../capabilities/context.ts';
import { depsOf, historyOf } from '../run/context.ts';
import type { LiveCall } from './live-call.ts';
import { redact } from './redact.ts';

const NO_CREDENTIALS = Object.freeze({});

/** The context of one check or one try. Its signal stays with that try, whatever the call does next. */
export function contextOf(call: LiveCall): ToolContext {
  const { run, id, epoch, credentials: held } = call;
  const { approved, answers } = call.record;
  let signal: AbortSignal | undefined;
  return {
    usage: run.transcript.turn.usage,
    limits: run.limits,
    deps: depsOf(run, call.entry?.capability),
    callId: id,
    resources: call.resources,
    idempotencyKey: call.key,
    approval: approved ? { by: answers?.findLast(({ type }) => type === 'approve')?.by } : undefined,
    credentials: held
      ? Object.fromEntries([...held].map(([audience, { value }]) => [audience, value]))
      : NO_CREDENTIALS,
    warn: (message) => run.warn(redact(String(message), held)),
    onEnd: (cleanup) => run.onEnd(cleanup),
    progress(progress: Progress) {
      if (!call.ended) run.emit?.({ type: 'call-progress', id, progress: redact(progress, held) });
    },
    get messages() {
      return historyOf(run);
    },
    get signal() {
      if (signal === undefined && call.epoch === epoch) {
        call.abortController ??= new AbortController();
        signal = call.abortController.signal;
      }
      return signal ?? AbortSignal.abort();
    },
  };
}
