// Every TypeScript sample in the manual is type-checked, and those fenced as `ts run` are run.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';

const root = join(import.meta.dirname, '..');
const pages = [
  'README.md',
  ...readdirSync(join(root, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const textOf = (page: string) => readFileSync(join(root, page), 'utf8');

mkdirSync(join(root, '.cache'), { recursive: true });
const folder = mkdtempSync(join(root, '.cache/docs-'));
afterAll(() => rmSync(folder, { recursive: true }));

const samples = pages.flatMap((page) =>
  [...textOf(page).matchAll(/^```(tsx?)( run)?\n(.*?)^```$/gms)].map(([, extension, runs, code], index) => {
    const name = `${basename(page, '.md')}-${index + 1}.${extension}`;
    writeFileSync(join(folder, name), `${code}\nexport {};\n`);
    return { name, runs: Boolean(runs), isAlone: code.includes('declare module') || extension === 'tsx' };
  }),
);

// A sample that fills in `Register`, or needs the DOM's types, does so for its whole program, so it gets one of its own.
const programs = [
  samples.filter(({ isAlone }) => !isAlone),
  ...samples.filter(({ isAlone }) => isAlone).map((sample) => [sample]),
];

test.each(programs.map((program) => program.map(({ name }) => name)).map((files) => ({ files })))(
  'the samples from $files.0 on type-check',
  async ({ files }) => {
    const project = join(folder, `tsconfig.${files[0]}.json`);
    const compilerOptions = {
      jsx: 'react-jsx',
      lib: ['es2024', 'esnext.disposable', ...(files.some((file) => file.endsWith('x')) ? ['dom'] : [])],
    };
    writeFileSync(
      project,
      JSON.stringify({ extends: join(root, 'tsconfig.json'), compilerOptions, include: [], files }),
    );
    const checked = await promisify(execFile)(process.execPath, [
      join(root, 'node_modules/typescript/bin/tsc'),
      '-p',
      project,
    ]).catch((error) => error);
    expect([checked.stdout, checked.code]).toEqual(['', undefined]);
  },
);

test.each(samples.filter(({ runs }) => runs))('$name runs', async ({ name }) => {
  await expect(import(join(folder, name))).resolves.toBeDefined();
});

const anchorsOf = (page: string) =>
  [...textOf(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each([...pages, 'CHANGELOG.md', 'CONTRIBUTING.md', 'SECURITY.md'])('the links of %s lead somewhere', (page) => {
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page', () => {
  expect(pages.slice(1).filter((page) => !textOf('README.md').includes(`(${page})`))).toEqual([]);
});
