import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const root = join(import.meta.dirname, '..');
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `runchart${path.slice(1)}`);

const scratch = mkdtempSync(join(tmpdir(), 'runchart-package-'));
const source = join(scratch, 'source');
const tarball = join(scratch, `runchart-${manifest.version}.tgz`);
const bin = (name: string): string => join(root, 'node_modules/.bin', name);

const FIRST_PROGRAM = `
import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const double = tool({
  name: 'double',
  description: 'Return twice the supplied integer.',
  input: z.object({ value: z.int() }),
  execute: ({ value }) => value * 2,
});

const agent = createAgent({
  model: functionModel(({ results }) =>
    results.length > 0 ? \`Result: \${results.at(-1)?.value}\` : { calls: [{ tool: 'double', args: { value: 4 } }] },
  ),
  capabilities: [capability({ id: 'math', tools: [double] })],
});

const result = await agent.run('Double four.');
console.log(result.outputOrThrow());
`;

/** A module hook that prints each import which leaves runchart's own files. */
const PRINT_IMPORTS = `
import { writeSync } from 'node:fs';
export function resolve(specifier, context, next) {
  if (context.parentURL?.includes('/node_modules/runchart/dist/') && !specifier.startsWith('.')) writeSync(1, specifier + '\\n');
  return next(specifier, context);
}`;

function run(cwd: string, command: string, ...args: string[]): string {
  // The test runner's own conditions and module paths must not reach a user's program.
  const env = { ...process.env, NODE_OPTIONS: '', NODE_PATH: '' };
  const { status, stdout, stderr } = spawnSync(command, args, { cwd, env, encoding: 'utf8' });
  expect(status, `${command} ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

const evaluate = (app: string, code: string): string => run(app, process.execPath, '--input-type=module', '-e', code);

function typeCheck(app: string, code: string): void {
  writeFileSync(join(app, 'main.ts'), code);
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck false --module nodenext --target es2023 --types node';
  run(app, bin('tsc'), ...options.split(' '), 'main.ts');
}

function install(name: string, from: string): string {
  const app = join(scratch, name);
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true, "type": "module" }');
  run(app, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', '--engine-strict', from, '@types/node@20');
  return app;
}

// Both forms come from a copy without build output, so each has to build itself, and the work tree is left alone.
beforeAll(() => {
  const leftOut = ['.git', '.cache', 'dist', 'node_modules'];
  cpSync(root, source, { recursive: true, filter: (path) => !leftOut.includes(basename(path)) });
  run(source, 'git', 'init', '--quiet');
  run(source, 'git', 'add', '.');
  run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '-m', 'Test');
  symlinkSync(join(root, 'node_modules'), join(source, 'node_modules'));
  run(source, 'npm', 'pack', '--pack-destination', scratch);
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe.each([
  ['a tarball', tarball],
  ['a git URL', `git+${pathToFileURL(source)}`],
])('installed from %s', (name, from) => {
  let app: string;
  beforeAll(() => {
    app = install(name, from);
  }, 900_000);

  test('the first program runs under plain Node', () => {
    writeFileSync(join(app, 'main.js'), FIRST_PROGRAM);
    expect(run(app, process.execPath, 'main.js')).toBe('Result: 8');
  });

  test('the first program type-checks', () => typeCheck(app, FIRST_PROGRAM));
});

test('publint finds nothing', () => {
  expect(run(scratch, bin('publint'), 'run', tarball, '--strict')).toContain('All good');
});

test('the types resolve for every ESM consumer', () => {
  expect(run(scratch, bin('attw'), tarball, '--profile', 'esm-only', '--no-definitely-typed')).toContain('runchart');
});

describe('without optional peers', () => {
  let app: string;
  beforeAll(() => {
    app = install('bare', tarball);
  });

  test('none is installed', () => {
    const { packages } = JSON.parse(readFileSync(join(app, 'package-lock.json'), 'utf8'));
    expect(Object.keys(manifest.peerDependenciesMeta).filter((peer) => `node_modules/${peer}` in packages)).toEqual([]);
  });

  test("import 'runchart' loads only xstate, zod, nanoid and two of Node's modules", () => {
    writeFileSync(join(app, 'hook.js'), PRINT_IMPORTS);
    const code = `(await import('node:module')).register('./hook.js', import.meta.url); await import('runchart');`;
    const imports = new Set(evaluate(app, code).split('\n'));
    expect([...imports].sort()).toEqual(['nanoid', 'node:async_hooks', 'node:crypto', 'xstate', 'zod']);
  });

  test.each(entryPoints)('%s imports, or says what to install', (entryPoint) => {
    const code = `console.log(await import('${entryPoint}').then(() => 'imported', (e) => e.code + ': ' + e.message));`;
    expect(evaluate(app, code)).toMatch(/^imported$|^missing_dependency: .*npm install \S/);
  });
});

describe('the declarations', () => {
  test('of every entry point type-check, with the peers installed', () => {
    typeCheck(source, entryPoints.map((entryPoint) => `import '${entryPoint}';`).join('\n'));
  });

  test('hold no `any`', () => {
    const dist = join(source, 'dist');
    const files = readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.d.ts'));
    const codeOf = (file: string): string =>
      readFileSync(join(dist, file), 'utf8').replace(/\/\*[\s\S]*?\*\/|'[^'\n]*'|"[^"\n]*"/g, '');
    expect(files).toContain(join('src', 'index.d.ts'));
    expect(files.filter((file) => /\bany\b/.test(codeOf(file)))).toEqual([]);
  });
});
