import { messageOf, RunchartError, unexpected } from '../../base/errors.ts';
import type { Bindings, Credential } from '../../define/bindings.ts';
import type { Intent } from '../../thread/format.ts';
import { argsAt, recordAt } from '../../thread/thread.ts';
import { type LiveCall, rootOf } from '../live/live.ts';
import { record } from './open-call.ts';
import { redact } from './redact.ts';
import { CallContext, idempotencyKeyOf } from './tool-context.ts';
import { validated } from './validate.ts';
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

/** Gives a call that skips the checks, to be undone or reconciled, the arguments and credentials that it had. */
export async function equip(call: LiveCall): Promise<void> {
  if (call.step) return;
  const valid =
    call.args === undefined && call.entry ? await validated(call.entry.tool, argsAt(call)) : { value: call.args };
  if (!call.entry || !valid) throw new Error('The agent no longer has its tool, or its arguments are no longer valid.');
  call.args = valid.value;
  await acquire(call);
}

/** The names of the bindings that a body can read. */
export const boundNames = ({
  identity,
  metadata = {},
  credentials,
  environment,
  web,
  documentConverter,
}: Bindings): string[] =>
  Object.entries({ identity, metadata: Object.keys(metadata)[0], credentials, environment, web, documentConverter })
    .filter(([, value]) => value !== undefined)
    .map(([name]) => name);

/** Writes down, once, that the next try is about to start. A sub-agent needs no intent: it has its transcript. */
export function recordIntent(call: LiveCall): void {
  const { entry, id, checked } = call;
  if (call.intents > call.tries || !entry || entry.traits.isSubagent || (entry.traits.onClient && !entry.traits.acts))
    return;
  call.intents = call.tries + 1;
  const { started } = recordAt(call);
  // A body has one intent, however often it runs. Its steps have their own.
  if (started && entry.traits.hasSteps) return;
  const key = idempotencyKeyOf(call);
  const intent: Intent = { tries: (started?.tries ?? 0) + 1, idempotency: entry.idempotency };
  if (key !== id) Object.assign(intent, { key });
  if (checked?.resources.length && entry.traits.acts) Object.assign(intent, { resources: checked.resources });
  const bound = entry.traits.hasSteps && boundNames(call.run.workspace.bindings);
  if (bound && bound.length > 0) Object.assign(intent, { bound });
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

/** Someone else may have made this try, so the body must not be ended or undone here. */
const refuseStep = ({ run }: LiveCall, error: RunchartError): void =>
  rootOf(run).link.send({ type: error.code === 'conflict' ? 'thread.lost' : 'fault', error });

export function start(call: LiveCall): void {
  const scope = call.link.beginScope();
  const { session } = call.run.workspace;
  scope.run(
    () =>
      call.step && call.entry?.traits.acts
        ? session.claimStep(call)
        : call.entry?.traits.needsCredentials && acquire(call),
    () => {
      recordIntent(call);
      saveAgain(call);
    },
    (thrown) => {
      if (call.step) return refuseStep(call, unexpected(thrown));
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
