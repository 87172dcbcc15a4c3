import { hash } from 'node:crypto';
import { canonical, type JsonObject } from '../base/json.ts';

const SEAL_LENGTH = 16;

const sealOf = (nonce: string, threadId: string, toolId: string, tool: string, args: JsonObject): string =>
  hash('sha256', `${nonce}\n${threadId}\n${toolId}\n${tool}\n${canonical(args)}`, 'base64url').slice(0, SEAL_LENGTH);

/**
 * A call's id ends in a digest of its Thread, tool and arguments. An answer names the id that the person saw, so
 * nobody who can edit a saved state can make that answer fit other arguments.
 */
export function newCallId(random: string, threadId: string, toolId: string, tool: string, args: JsonObject): string {
  const nonce = `call_${random}`;
  return nonce + sealOf(nonce, threadId, toolId, tool, args);
}

export const callIdFits = (id: string, threadId: string, toolId: string, tool: string, args: JsonObject): boolean =>
  id.slice(-SEAL_LENGTH) === sealOf(id.slice(0, -SEAL_LENGTH), threadId, toolId, tool, args);
