import { type ErrorCode, RunchartError } from './errors.ts';
import { isObject } from './json.ts';

/** A description of what is wanted, if the value is not it. */
export type Check = (value: unknown) => string | undefined;

const check =
  (wanted: string, holds: (value: unknown) => boolean): Check =>
  (value) =>
    holds(value) ? undefined : wanted;

const wholeNumber = (least: number): Check =>
  check(`a whole number of at least ${least}`, (value) =>
    value === Infinity ? true : Number.isInteger(value) && (value as number) >= least,
  );

export const is = {
  anything: check('', () => true),
  boolean: check('true or false', (value) => typeof value === 'boolean'),
  string: check('a string', (value) => typeof value === 'string'),
  // Names are database keys too, where a NUL or half a surrogate pair would be refused or changed.
  name: check(
    'a string of 1 to 512 characters, none of them a control character',
    (value) => typeof value === 'string' && /^[^\p{Cc}\p{Cs}]{1,512}$/u.test(value),
  ),
  function: check('a function', (value) => typeof value === 'function'),
  object: check('an object', isObject),
  list: check('an array', Array.isArray),
  text: check('a string or a function', (value) => typeof value === 'string' || typeof value === 'function'),
  wholeNumber,
  oneOf: (...allowed: readonly string[]): Check =>
    check(`one of ${allowed.map((name) => `'${name}'`).join(', ')}`, (value) => allowed.includes(value as string)),
  listOf:
    (item: Check): Check =>
    (value) => {
      const wanted = Array.isArray(value) ? value.map(item).find(Boolean) : item(Symbol());
      return wanted && `an array in which each item is ${wanted}`;
    },
  orFunction:
    (other: Check): Check =>
    (value) => {
      const wanted = typeof value === 'function' ? undefined : other(value);
      return wanted && `${wanted}, or a function`;
    },
};

export interface Shape {
  readonly [key: string]: Check | Shape;
}

/**
 * Refuses an options object that has an unknown key, a wrong value or a missing required one, naming the path.
 * A misspelt `permission` or `policy` must never pass as if it had been left out.
 *
 * @example
 * checkOptions('invalid_definition', 'glossary()', options, { terms: is.listOf(is.string) }, ['terms']);
 */
export function checkOptions(
  code: ErrorCode,
  path: string,
  options: unknown,
  shape: Shape,
  required: readonly string[] = [],
): void {
  if (!isObject(options)) throw new RunchartError(code, `${path} must be an object.`);
  for (const key in options) {
    const rule = Object.hasOwn(shape, key) ? shape[key] : undefined;
    if (rule === undefined) {
      throw new RunchartError(code, `${path}.${key} is not known. The keys are: ${Object.keys(shape).join(', ')}.`);
    }
    const value = options[key];
    if (value === undefined) continue;
    if (typeof rule !== 'function') checkOptions(code, `${path}.${key}`, value, rule);
    else if (rule(value)) throw new RunchartError(code, `${path}.${key} must be ${rule(value)}.`);
  }
  for (const key of required) {
    if (options[key] === undefined) throw new RunchartError(code, `${path}.${key} is missing.`);
  }
}
