import { copyPlain, isObject, isSameJson, type Json, type JsonObject } from '../../base/json.ts';
import type { Tool } from '../../define/tool.ts';
import { validated } from '../call/validate.ts';

/** The paths of the keys that `given` has and `kept` lacks. */
function missingIn(kept: Json | undefined, given: Json | undefined): string[][] {
  if (!(Array.isArray(given) ? Array.isArray(kept) : isObject(given) && isObject(kept))) return [];
  const [from, to] = [given as JsonObject, kept as JsonObject];
  return Object.keys(from).flatMap((key) => {
    if (Object.hasOwn(to, key)) return missingIn(to[key], from[key]).map((path) => [key, ...path]);
    return Array.isArray(given) ? [] : [[key]];
  });
}

function without(args: JsonObject, path: readonly string[]): JsonObject {
  const copy = copyPlain(args, false);
  const holder = path.slice(0, -1).reduce((value, key) => value[key] as JsonObject, copy);
  Reflect.deleteProperty(holder, path.at(-1) as string);
  return copy;
}

/** Each costs a validation. */
const MOST_KEYS = 20;

/** A key that the schema drops, such as a misspelt one. A key that it only renames makes a difference, and is not one. */
export async function ignoredKey(tool: Tool, args: JsonObject): Promise<string | undefined> {
  const whole = (await validated(tool, args))?.json;
  for (const path of missingIn(whole, args).slice(0, MOST_KEYS))
    if (isSameJson((await validated(tool, without(args, path)))?.json, whole)) return path.join('.');
  return undefined;
}
