import { isObject, toJsonText } from '../../base/json.ts';
import type { Credential } from '../../define/bindings.ts';

/** Anything shorter is no secret, and would match all over a text. */
const SHORTEST_SECRET = 6;

/**
 * Takes a call's credentials out of a value, in case a tool or a server echoes one. A value that holds none is
 * returned as it is; one that does comes back as JSON.
 */
export function redact<Value>(value: Value, credentials: ReadonlyMap<string, Credential> | undefined): Value {
  if (credentials === undefined || value === undefined) return value;
  const whole = typeof value === 'string' ? value : toJsonText(value);
  let safe = whole;
  for (const credential of credentials.values()) {
    for (const secret of isObject(credential.value) ? Object.values(credential.value) : [credential.value]) {
      if (typeof secret !== 'string' || secret.length < SHORTEST_SECRET) continue;
      safe = safe.replaceAll(JSON.stringify(secret).slice(1, -1), '[credential]');
      if (typeof value === 'string') safe = safe.replaceAll(secret, '[credential]');
    }
  }
  if (safe === whole) return value;
  return typeof value === 'string' ? (safe as Value) : JSON.parse(safe);
}
