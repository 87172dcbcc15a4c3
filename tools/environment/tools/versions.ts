// Which version of each file the model knows, so that it cannot replace or delete what someone else has changed since.
import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { type ToolContext, ToolError } from 'runchart';
import { HEAD_BYTES, headAt } from './head.ts';
import type { Target } from './target.ts';

/** What the Thread saves. Each change saves all of it, so its size has a bound. */
interface Saved {
  /** Oldest first. A path is what follows the root, so it holds wherever the root is when the Thread is resumed. */
  readonly files: readonly (readonly [path: string, version: string])[];
  /** In hexadecimal, a bit for each path that was dropped from `files`. Paths share bits, which costs only a read. */
  readonly dropped: string;
}

const MAX_SAVED_LENGTH = 6000;
const DROPPED_BITS = 2048;

const NO_FILE = 'none';
const FORGOTTEN = 'forgotten';

const savedIn = ({ deps }: ToolContext): Saved => deps.state.get<Saved>() ?? { files: [], dropped: '0x0' };
const keyOf = ({ environment, path }: Target): string => path.slice(environment.root.length);
const bitOf = (key: string): bigint => 1n << BigInt(hash('sha256', key, 'buffer').readUInt16BE() % DROPPED_BITS);

export const versionOf = (bytes: Uint8Array | undefined): string =>
  bytes ? hash('sha256', bytes.subarray(0, HEAD_BYTES), 'base64url').slice(0, 11) : NO_FILE;

/** It is `undefined` only for a file that this Thread has never met. */
export function knownVersion(target: Target, ctx: ToolContext): string | undefined {
  const { files, dropped } = savedIn(ctx);
  const key = keyOf(target);
  return files.find(([path]) => path === key)?.[1] ?? (BigInt(dropped) & bitOf(key) ? FORGOTTEN : undefined);
}

export function remember(target: Target, version: string, ctx: ToolContext): void {
  const saved = savedIn(ctx);
  const key = keyOf(target);
  // The model never gets the result of a call that was cut off.
  if (ctx.signal.aborted || saved.files.some((file) => file[0] === key && file[1] === version)) return;
  const files = [...saved.files.filter(([path]) => path !== key), [key, version] as const];
  let dropped = BigInt(saved.dropped);
  while (JSON.stringify(files).length > MAX_SAVED_LENGTH) dropped |= bitOf(files.shift()?.[0] ?? '');
  ctx.deps.state.set({ files, dropped: `0x${dropped.toString(16)}` } satisfies Saved);
}

/** A file that the model has not read is taken as it is when a change is first asked for, before any wait. */
export async function rememberIfNew(target: Target, ctx: ToolContext): Promise<void> {
  if (knownVersion(target, ctx) !== undefined) return;
  const version = versionOf(await headAt(target, ctx.signal));
  if (knownVersion(target, ctx) === undefined) remember(target, version, ctx);
}

/** Refuses to go on unless the file, which the model calls `name`, is in the version that the model knows. */
export function checkKnown(name: string, target: Target, version: string, ctx: ToolContext): void {
  const known = knownVersion(target, ctx);
  if (known === version || (known === FORGOTTEN && version === NO_FILE)) return;
  const why = known === FORGOTTEN ? 'may have changed' : 'has changed';
  throw new ToolError(
    `${name} ${why} since you read it or asked for this, so nothing was done. Use read_file to read it again from its start.`,
  );
}

/**
 * Runs a command, and counts what becomes of the files that it names as the model's own work. Any other file that
 * changes meanwhile may have been changed by a person, and so has to be read again.
 */
export async function asOwnWork<Value>(
  command: string,
  environment: Target['environment'],
  ctx: ToolContext,
  run: () => Promise<Value>,
): Promise<Value> {
  const words = new Set(command.split(/[\s'"=;|&<>()/]+/));
  const versionAt = async (target: Target): Promise<string> => versionOf(await headAt(target, ctx.signal));
  const named: Target[] = [];
  for (const [key, known] of savedIn(ctx).files) {
    const target = { environment, path: environment.root + key };
    if (words.has(basename(key)) && known === (await versionAt(target))) named.push(target);
  }
  const value = await run();
  for (const target of named) remember(target, await versionAt(target), ctx);
  return value;
}
