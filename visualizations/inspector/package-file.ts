import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/** Reads a file by its path in the package, which is the same whether this module runs from source or from dist/. */
export const packageFile = (path: string): string =>
  readFileSync(join(createRequire(import.meta.url).resolve('runchart/package.json'), '..', path), 'utf8');
