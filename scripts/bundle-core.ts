// Joins the compiled modules that `import 'runchart'` loads into one file, because Node spends longer on finding and
// linking seventy modules than on running them. Each is left as a re-export, so every entry point shares one copy.
import { writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type BuildOptions, build } from 'esbuild';

const folder = fileURLToPath(new URL('../dist/src/', import.meta.url));
const CORE = 'core.js';

const options = {
  absWorkingDir: folder,
  outfile: CORE,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  // `runchart/machines` stays free of Node, for browsers, and `require` works only in a CommonJS file.
  external: ['../machines/*', './base/on-demand.cjs'],
} satisfies BuildOptions;

const { metafile } = await build({ ...options, entryPoints: ['./index.js'], metafile: true, write: false });
const modules = await Promise.all(
  Object.keys(metafile.inputs).map(async (path, index) => {
    const names = Object.keys(await import(pathToFileURL(join(folder, path)).href));
    return { path, aliases: names.map((name) => [name, `${name}$${index}`]) };
  }),
);

const reexport = (aliases: string[][], from: string): string =>
  `export { ${aliases.map((pair) => pair.join(' as ')).join(', ')} } from './${from}';\n`;

const contents = modules.map(({ path, aliases }) => reexport(aliases, path)).join('');
await build({ ...options, stdin: { contents, resolveDir: folder } });
for (const { path, aliases } of modules) {
  const back = aliases.map((pair) => pair.toReversed());
  writeFileSync(join(folder, path), reexport(back, posix.relative(posix.dirname(path), CORE)));
}
