import { createHash } from 'node:crypto';

const MAX_LENGTH = 64;
const HASH_LENGTH = 10;

/** It has no `__` and does not end in `_`, so the first `__` of a name is where the server's id ends. */
const PLAIN_SERVER = /^[a-z][a-z\d-]*(_[a-z\d-]+)*$/i;

/**
 * The name that the model sees. It depends on nothing but its two parts, so it is the same in the process that
 * resumes a Thread. A name that had to be changed holds a hash and no `__`, and so cannot equal an unchanged one.
 */
export function toolName(server: string, name: string): string {
  const plain = `${server}__${name}`;
  if (PLAIN_SERVER.test(server) && /^[\w-]+$/.test(name) && plain.length <= MAX_LENGTH) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, name]))
    .digest('hex');
  const lead = /^[a-z]/i.test(server) ? '' : 'mcp_';
  const readable = `${lead}${server.slice(0, 16)}_${name}`.slice(0, MAX_LENGTH - HASH_LENGTH - 1);
  return `${readable}_${hash.slice(0, HASH_LENGTH)}`.replace(/[^a-z\d-]+/gi, '_');
}
