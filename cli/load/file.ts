import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, RunchartError } from '../../src/base/errors.ts';

type Loaded = { readonly data: unknown } | { readonly exports: Record<string, unknown> };

function refuse(path: string, problem: string, cause?: unknown): never {
  throw new RunchartError('invalid_definition', `${path}: ${problem}`, { cause });
}

async function importModule(path: string): Promise<Record<string, unknown>> {
  if (/\.[cm]?js$/i.test(path)) return import(pathToFileURL(path).href);
  const { createJiti } = await import('jiti');
  // Outside a project, jiti's cache would put copies of the source in the shared temporary folder.
  const fsCache = existsSync('node_modules') && resolve('node_modules/.cache/jiti');
  return createJiti(import.meta.url, { fsCache, interopDefault: false }).import(resolve(path));
}

function explain(error: unknown): string {
  const message = messageOf(error);
  const missing = /^Cannot find (?:package|module) '((?:@[\w.-]+\/)?\w[\w.-]*)(?:\/.*?)?'/.exec(message)?.[1];
  if (missing) return `It imports a package that is not installed. Run: npm install ${missing}`;
  return message.replace(/\nRequire stack:.*/s, '');
}

/** Reads a data file or imports a module, by its extension. */
export async function loadFile(path: string): Promise<Loaded> {
  if (!existsSync(path)) refuse(path, 'There is no such file.');
  if (statSync(path).isDirectory()) refuse(path, 'This is a folder. Name a file in it.');
  try {
    if (/\.(ya?ml|json)$/i.test(path)) return { data: (await import('./data.ts')).readData(path) };
    if (/\.[cm]?[jt]s$/i.test(path)) return { exports: await importModule(path) };
  } catch (error) {
    refuse(path, explain(error), error);
  }
  return refuse(path, 'The name must end in .ts, .js, .yaml or .json.');
}
