import { messageOf, RunchartError } from '../../base/errors.ts';
import type { Credential } from '../../define/bindings.ts';
import { notRun } from '../../thread/step.ts';
import { CallContext } from './context.ts';
import type { LiveCall } from './live-call.ts';
import { redact } from './redact.ts';

export function releaseCredential({ run }: LiveCall, audience: string, credential: Credential): void {
  run.finishFirst(
    (async () => credential.release?.())().catch((error) =>
      run.warn(
        `release() of the credential for '${audience}' threw: ${redact(messageOf(error), new Map([[audience, credential]]))}`,
      ),
    ),
  );
}

async function acquire(call: LiveCall): Promise<void> {
  const { credentials: provide } = call.run.bindings;
  for (const audience of call.entry?.tool.managed?.credentials ?? []) {
    if (call.ended || call.credentials?.has(audience)) continue;
    if (!provide) throw new Error(`It needs a credential for '${audience}', and the Run has no bindings.credentials.`);
    const credential = await provide(audience, new CallContext(call));
    if (credential?.value === undefined) throw new Error(`bindings.credentials gave no { value } for '${audience}'.`);
    if (call.ended) releaseCredential(call, audience, credential);
    else call.credentials = (call.credentials ?? new Map()).set(audience, credential);
  }
}

/** Writes down that a try is about to start. A sub-agent needs no such note: it goes on from its own transcript. */
export function recordIntent(call: LiveCall): void {
  const { record, entry, id, key } = call;
  if (entry?.tool.kind !== 'function') return;
  const tries = (record.started?.tries ?? 0) + 1;
  const idempotency = entry.tool.idempotency ?? 'none';
  const started = key === id ? { tries, idempotency } : { tries, idempotency, key };
  call.transcript.setCall(call.index, Object.assign({}, record, { started }));
}

/** A write that outlasts the lease leaves it expired. After this many, the store is too slow for that lease. */
const MAX_SLOW_WRITES = 3;

async function prepareTry(call: LiveCall): Promise<void> {
  const { run } = call;
  const { lease } = run.root;
  if (call.ended) return;
  recordIntent(call);
  // The lease is looked at in the same tick that starts the tool: the process may have been frozen since the write.
  for (let writes = 0; lease && (writes === 0 || !lease.isHeld); writes++) {
    if (writes === MAX_SLOW_WRITES) {
      run.root.fault(
        new RunchartError(
          'store_failed',
          'Writes to the store take longer than its lease, so no call can start. Raise leaseMs.',
        ),
      );
    }
    if (!(await run.save('running')) || call.ended) return;
  }
  call.report({ type: 'started' });
}

export function start(call: LiveCall): void {
  if (!call.entry?.traits.needsCredentials) prepareTry(call);
  else {
    acquire(call).then(
      () => prepareTry(call),
      (thrown) =>
        call.report(
          { type: 'start.failed' },
          { code: 'credentials_failed', text: notRun('its credentials are not available'), thrown },
        ),
    );
  }
}
