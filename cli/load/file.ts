import { existsSync, readFileSync, statSync } from 'node:fs';
import { extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, RunchartError } from '../../src/errors.ts';

export type Loaded = { readonly data: unknown } | { readonly exports: Record<string, unknown> };

const MAX_DATA_BYTES = 1024 * 1024;

function refuse(path: string, problem: string, cause?: unknown): never {
  throw new RunchartError('invalid_definition', `${path}: ${problem}`, { cause });
}

/** JSON is YAML too, so both get positions in their errors, and a key that is given twice is refused. */
async function readData(path: string): Promise<unknown> {
  if (statSync(path).size > MAX_DATA_BYTES) refuse(path, 'The file is larger than the limit of 1 MiB.');
  const { parseDocument } = await import('yaml');
  const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  const document = parseDocument(text, { merge: true, schema: extname(path) === '.json' ? 'json' : 'core' });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem?.code === 'MULTIPLE_DOCS') refuse(path, 'The file holds more than one YAML document.');
  // The lines after the first quote the source.
  if (problem) refuse(path, problem.message.replace(/:?\n.*/s, '.'));
  return document.toJS();
}

async function importModule(path: string): Promise<Record<string, unknown>> {
  if (/\.[cm]?js$/i.test(path)) return import(pathToFileURL(path).href);
  const { createJiti } = await import('jiti');
  // Outside a project, jiti's cache would put copies of the source in the shared temporary folder.
  return createJiti(import.meta.url, { fsCache: false, interopDefault: false }).import(resolve(path));
}

function explain(error: unknown): string {
  const message = messageOf(error);
  const { code } = Object(error) as NodeJS.ErrnoException;
  if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') return 'The file is not UTF-8. Save it as UTF-8.';
  const missing = /^Cannot find (?:package|module) '((?:@[\w.-]+\/)?\w[\w.-]*)(?:\/.*?)?'/.exec(message)?.[1];
  if (missing) return `It imports a package that is not installed. Run: npm install ${missing}`;
  return message.replace(/\nRequire stack:.*/s, '');
}

/** Reads a data file or imports a module, by its extension. */
export async function loadFile(path: string): Promise<Loaded> {
  if (!existsSync(path)) refuse(path, 'There is no such file.');
  if (statSync(path).isDirectory()) refuse(path, 'This is a folder. Name a file in it.');
  try {
    if (/\.(ya?ml|json)$/i.test(path)) return { data: await readData(path) };
    if (/\.[cm]?[jt]s$/i.test(path)) return { exports: await importModule(path) };
  } catch (error) {
    if (messageOf(error).startsWith(`${path}: `)) throw error;
    refuse(path, explain(error), error);
  }
  return refuse(path, 'The name must end in .ts, .js, .yaml or .json.');
}
