export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const copyJson = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** A character takes at most six bytes of JSON. */
const textBound = (text: string): number => (text.isWellFormed() ? 6 * text.length + 4 : Infinity);

/**
 * At least the size of a value's JSON, found without writing it. It is `Infinity` for a value that JSON would change
 * (a Date, `undefined`, a lone surrogate), that nests deeper than `depth`, or as soon as the sum has passed `max`.
 */
export function jsonBound(value: unknown, depth: number, max = Infinity): number {
  if (typeof value === 'string') return textBound(value);
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0) ? 26 : Infinity;
  if (typeof value === 'boolean' || value === null) return 6;
  if (typeof value !== 'object' || depth === 0) return Infinity;
  if (Object.getPrototypeOf(value) !== (Array.isArray(value) ? Array.prototype : Object.prototype)) return Infinity;
  let bound = 3;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && bound < max; index++) {
      bound += jsonBound(value[index], depth - 1, max - bound);
    }
  } else {
    for (const key in value) {
      bound += textBound(key) + jsonBound((value as JsonObject)[key], depth - 1, max - bound);
      if (bound >= max) break;
    }
  }
  return bound < max ? bound : Infinity;
}

/** `copyPlain` and `jsonBound` in one walk, for values as large as a state. With a bound of `Infinity` the copy is not whole. */
export function boundedCopy(root: unknown, maxDepth: number, max: number): [copy: unknown, bound: number] {
  let bound = 0;
  function copy(value: unknown, depth: number): unknown {
    const isWalked = typeof value === 'object' && value !== null && depth > 0 && bound < max;
    if (isWalked && Array.isArray(value)) {
      const items: unknown[] = Array(Math.min(value.length, max));
      bound += 3;
      for (let index = 0; index < value.length && bound < max; index++) items[index] = copy(value[index], depth - 1);
      return items;
    }
    if (!isWalked || Object.getPrototypeOf(value) !== Object.prototype) {
      bound += jsonBound(value, 0);
      return value;
    }
    const fields: Record<string, unknown> = { ...value };
    bound += 3;
    for (const key in fields) {
      const item = fields[key];
      bound += textBound(key);
      if (typeof item === 'string') bound += textBound(item);
      else if (typeof item === 'object') fields[key] = copy(item, depth - 1);
      else bound += jsonBound(item, 0);
    }
    return fields;
  }
  return [copy(root, maxDepth), bound < max ? bound : Infinity];
}

/** `JSON.stringify` escapes lone surrogates, and no other character in that range. */
const ESCAPE = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** JSON text in which every string is well-formed Unicode. */
export function wellFormedJson(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  const text = JSON.stringify(value, replacer) ?? 'null';
  return text.includes('\\ud') ? text.replace(ESCAPE, (found) => (found.length === 2 ? found : '\uFFFD')) : text;
}

function portable(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null) return value;
  const original = this[key]; // A Buffer's `toJSON` has run already.
  if (ArrayBuffer.isView(original) || original instanceof ArrayBuffer) {
    return `[${original.byteLength} bytes of binary data]`;
  }
  if (value instanceof Set) return [...value];
  if (!(value instanceof Map)) return value;
  return [...value.keys()].every((name) => typeof name === 'string') ? Object.fromEntries(value) : [...value];
}

/** JSON text of any value, keeping what `JSON.stringify` would drop or refuse: BigInt, NaN, Map and Set. */
export const toJsonText = (value: unknown): string => wellFormedJson(value, portable);

/** Any value as JSON gives it back. One that is plain JSON already is returned as it is. */
export const asJson = (value: unknown): Json =>
  jsonBound(value, FROZEN_DEPTH) < Infinity ? (value as Json) : JSON.parse(toJsonText(value));

/** The same text for equal JSON values, whatever the order of their keys. */
export function canonical(value: Json | undefined): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  let text = '';
  for (const key of Object.keys(value).sort())
    text += `${JSON.stringify(key)}:${canonical((value as JsonObject)[key])},`;
  return `{${text}}`;
}

/** Whether two JSON values are equal, whatever the order of their keys. It stops at the first difference. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  if (Array.isArray(a) !== Array.isArray(b)) return false;
  let count = 0;
  for (const key in a) {
    if (!Object.hasOwn(b, key) || !isSameJson((a as JsonObject)[key], (b as JsonObject)[key])) return false;
    count++;
  }
  return count === Object.keys(b).length;
}

export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (depth === 0) return true;
  if (Array.isArray(value)) return value.some((item) => nestsDeeperThan(item, depth - 1));
  for (const key in value) if (nestsDeeperThan((value as Record<string, unknown>)[key], depth - 1)) return true;
  return false;
}

const FROZEN_DEPTH = 64;

/**
 * A frozen copy of a value that must already be plain JSON; `undefined` properties are left out. Anything else is
 * refused with its path. The walk stops as soon as it has certainly passed `maxBytes`.
 */
export function frozenJson(root: unknown, name: string, maxBytes: number, refuse: (problem: string) => never): Json {
  const parents: object[] = [];
  let atLeast = 0;
  const tooLarge = (): never => refuse(`${name} is larger than the limit of ${maxBytes} bytes of JSON`);

  function copy(value: unknown, path: string): Json {
    atLeast += typeof value === 'string' ? value.length : 1;
    if (atLeast > maxBytes) tooLarge();
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : refuse(`${path} is ${value}`);
    if (typeof value !== 'object')
      return refuse(`${path} is ${value === undefined ? 'undefined' : `a ${typeof value}`}`);
    if (parents.includes(value)) refuse(`${path} is a cycle`);
    if (parents.length === FROZEN_DEPTH) refuse(`${path} is nested deeper than ${FROZEN_DEPTH} levels`);
    const prototype = Object.getPrototypeOf(value);
    if (!Array.isArray(value) && prototype !== null && Object.getPrototypeOf(prototype) !== null) {
      refuse(`${path} is an instance of ${prototype.constructor?.name ?? 'a class'}`);
    }
    parents.push(value);
    const result = Array.isArray(value)
      ? Array.from(value, (item, index) => copy(item, `${path}[${index}]`))
      : Object.fromEntries(
          Object.entries(value).flatMap(([key, item]) =>
            item === undefined ? [] : [[key, copy(item, `${path}.${key}`)]],
          ),
        );
    parents.pop();
    return Object.freeze(result);
  }

  const result = copy(root, name);
  return jsonBytes(result) > maxBytes ? tooLarge() : result;
}

/** Copies arrays and plain objects all the way down. Anything else, such as a Date that a schema made, is shared. */
export function copyPlain<Value>(value: Value, frozen: boolean, depth = 2 * FROZEN_DEPTH): Value {
  if (typeof value !== 'object' || value === null || depth === 0) return value;
  let copy: unknown[] | Record<string, unknown>;
  if (Array.isArray(value)) copy = value.map((item) => copyPlain(item, frozen, depth - 1));
  else if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  else {
    copy = { ...value } as Record<string, unknown>;
    for (const key in copy) {
      const item = copy[key];
      if (typeof item === 'object') copy[key] = copyPlain(item, frozen, depth - 1);
    }
  }
  return (frozen ? Object.freeze(copy) : copy) as Value;
}

/** Freezes JSON in place. What is frozen already is taken to be so all the way down. */
export function deepFreeze<Value>(value: Value): Value {
  if (!Object.isFrozen(value)) for (const item of Object.values(Object.freeze(value) as object)) deepFreeze(item);
  return value;
}
