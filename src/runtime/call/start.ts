import { messageOf, RunchartError } from '../../base/errors.ts';
import type { Credential } from '../../define/bindings.ts';
import type { Intent } from '../../thread/format.ts';
import { recordAt } from '../../thread/thread.ts';
import type { LiveCall } from '../live/live.ts';
import { record } from './open-call.ts';
import { redact } from './redact.ts';
import { CallContext, idempotencyKeyOf } from './tool-context.ts';
import { EXPIRED, notRun } from './wording.ts';

export function releaseCredential({ run }: LiveCall, audience: string, credential: Credential): void {
  const warn = (error: unknown): void =>
    run.reporter.warn(
      `release() of the credential for '${audience}' threw: ${redact(messageOf(error), new Map([[audience, credential]]))}`,
    );
  run.resources.finishFirst((async () => credential.release?.())().catch(warn));
}

async function acquire(call: LiveCall): Promise<void> {
  const { scope } = call.link;
  const { credentials: provide } = call.run.workspace.bindings;
  for (const audience of call.entry?.tool.managed?.credentials ?? []) {
    if (scope.isOver || call.credentials?.has(audience)) continue;
    if (!provide) throw new Error(`It needs a credential for '${audience}', and the Run has no bindings.credentials.`);
    const credential = await provide(audience, new CallContext(call));
    if (credential?.value === undefined) throw new Error(`bindings.credentials gave no { value } for '${audience}'.`);
    if (scope.isOver) releaseCredential(call, audience, credential);
    else call.credentials = (call.credentials ?? new Map()).set(audience, credential);
  }
}

/** Writes down, once, that the next try is about to start. A sub-agent needs no intent: it has its transcript. */
export function recordIntent(call: LiveCall): void {
  const { entry, id, checked } = call;
  if (call.intents > call.tries || !entry || entry.traits.isSubagent || (entry.traits.onClient && !entry.traits.acts))
    return;
  call.intents = call.tries + 1;
  const { started } = recordAt(call);
  const key = idempotencyKeyOf(call);
  const intent: Intent = { tries: (started?.tries ?? 0) + 1, idempotency: entry.idempotency };
  if (key !== id) Object.assign(intent, { key });
  if (checked?.resources.length && entry.traits.acts) Object.assign(intent, { resources: checked.resources });
  const acknowledges = checked?.repeats;
  record(call, acknowledges?.length ? { type: 'intent', id, intent, acknowledges } : { type: 'intent', id, intent });
}

/** A failed write is the Run's fault, and the Run then ends this call. */
export function saveAgain(call: LiveCall): void {
  const { scope } = call.link;
  const { session } = call.run.workspace;
  scope.run(
    () => session.save('running') ?? true,
    (isSaved) => {
      // The lease and the deadline are looked at in the same tick that starts the tool: the process may have been frozen.
      if (call.run.setup.world.clock.now() >= call.deadline) {
        call.trouble = { code: 'denied', text: notRun(EXPIRED) };
        scope.report({ type: 'expired' });
      } else if (isSaved) scope.report({ type: 'started', hasLease: session.isHeld });
    },
  );
}

export function start(call: LiveCall): void {
  const scope = call.link.beginScope();
  scope.run(
    () => (call.entry?.traits.needsCredentials ? acquire(call) : undefined),
    () => {
      recordIntent(call);
      saveAgain(call);
    },
    (thrown) => {
      call.trouble = { code: 'credentials_failed', text: notRun('its credentials are not available'), thrown };
      scope.report({ type: 'start.failed' });
    },
  );
}

export const reportSlowStore = ({ link }: LiveCall): void =>
  link.fault(
    new RunchartError(
      'store_failed',
      'Writes to the store take longer than its lease, so no call can start. Raise leaseMs.',
    ),
  );
