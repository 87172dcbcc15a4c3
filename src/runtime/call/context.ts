import type { Progress, ToolContext } from '../../define/context.ts';
import { Context } from '../live/context.ts';
import type { LiveCall } from './live-call.ts';
import { redact } from './redact.ts';

const NO_CREDENTIALS = Object.freeze({});

function signalOf(call: LiveCall, epoch: number): AbortSignal {
  if (call.epoch !== epoch) return AbortSignal.abort();
  call.abortController ??= new AbortController();
  return call.abortController.signal;
}

function announceProgress(call: LiveCall, held: LiveCall['credentials'], progress: Progress): void {
  if (!call.ended) call.run.emit?.({ type: 'call-progress', id: call.id, progress: redact(progress, held) });
}

/** The context of one check or one try. Its signal stays with that try, whatever the call does next. */
export class CallContext extends Context implements ToolContext {
  readonly callId: string;
  readonly resources: readonly string[];
  readonly idempotencyKey: string;
  readonly approval: ToolContext['approval'];
  readonly credentials: ToolContext['credentials'];
  readonly progress: ToolContext['progress'];

  constructor(call: LiveCall) {
    const { run, id, epoch, credentials: held } = call;
    const { approved, answers } = call.record;
    super(
      run,
      call.entry?.capability,
      () => signalOf(call, epoch),
      (message) => run.warn(redact(String(message), held)),
    );
    this.callId = id;
    this.resources = call.resources;
    this.idempotencyKey = call.key;
    this.approval = approved ? { by: answers?.findLast(({ type }) => type === 'approve')?.by } : undefined;
    this.credentials = held
      ? Object.fromEntries([...held].map(([audience, { value }]) => [audience, value]))
      : NO_CREDENTIALS;
    this.progress = announceProgress.bind(undefined, call, held);
  }
}
