import { hash } from 'node:crypto';
import { canonical, type JsonObject } from '../base/json.ts';
import type { CallCore, Shown, Step } from './format.ts';

const SEAL_LENGTH = 16;

type Subject = Pick<CallCore, 'toolId' | 'tool'>;

const sealOf = (nonce: string, threadId: string, { toolId, tool }: Subject, content: JsonObject): string =>
  hash('sha256', `${nonce}\n${threadId}\n${toolId}\n${tool}\n${canonical(content)}`, 'base64url').slice(0, SEAL_LENGTH);

/**
 * A call's id ends in a digest of its Thread, tool and arguments. An answer names the id that the person saw, so
 * nobody who can edit a saved state can make that answer fit other arguments.
 */
export function sealedId(random: string, threadId: string, subject: Subject, content: JsonObject): string {
  const nonce = `call_${random}`;
  return nonce + sealOf(nonce, threadId, subject, content);
}

export const sealFits = (id: string, threadId: string, subject: Subject, content: JsonObject): boolean =>
  id.slice(-SEAL_LENGTH) === sealOf(id.slice(0, -SEAL_LENGTH), threadId, subject, content);

/** The same in every process, so that a step has one idempotency key wherever it runs. */
export const stepIdOf = (threadId: string, call: CallCore, { kind, name }: Step): string =>
  sealedId(call.id.slice(-12), threadId, call, { call: call.id, kind, name });

/** What the id of a second wait is sealed with: the call, and all that the person is shown. */
export const waitContent = ({ id, edit }: CallCore, { args, resources, objections }: Shown): JsonObject => ({
  id,
  edit,
  args,
  resources,
  objections,
});
