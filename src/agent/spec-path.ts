import { messageOf, RunchartError } from '../base/errors.ts';

export function refuseAt(path: string, problem: string): never {
  throw new RunchartError('invalid_definition', `${path} ${problem}.`);
}

/** Runs a step that knows nothing of specs, and names the part of the spec in whatever it throws. */
export function at<Value>(path: string, step: () => Value): Value {
  try {
    return step();
  } catch (thrown) {
    const code = thrown instanceof RunchartError ? thrown.code : 'invalid_definition';
    throw new RunchartError(code, `${path}: ${messageOf(thrown)}`, { cause: thrown });
  }
}

/** Own keys only: a spec must not reach `constructor` or anything else that a catalog inherits. */
export function allowed<Entry>(path: string, catalog: { readonly [name: string]: Entry }, name: string): Entry {
  const entry = Object.hasOwn(catalog, name) ? catalog[name] : undefined;
  const names = Object.keys(catalog).join(', ') || 'none';
  return entry ?? refuseAt(path, `is '${name.slice(0, 100)}', which is not known. The choices are: ${names}`);
}
