// Times the environment tools through whole Runs, by the wall clock: searches run in a thread and commands in processes.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createAgent } from 'runchart';
import { environmentTools, localEnvironment, sandboxEnvironment, shellReviewer } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { medianMs } from '../measure.js';
import { figure, printTable, times } from '../table.js';

const root = mkdtempSync(join(tmpdir(), 'runchart-bench-'));
const local = localEnvironment({ root });
const tools = environmentTools();

async function call(tool, args, environment = local, reviewer = undefined) {
  const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool, args }] } : 'Done.'));
  const bindings = { environment, policy: () => 'allow', reviewer };
  const { calls } = await createAgent({ model, capabilities: [tools] }).run('Go.', { bindings });
  assert.equal(calls[0]?.outcome, 'ok', calls[0]?.error);
  return calls[0].value;
}

let seed = 1;
function random(below) {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % below;
}
const WORDS = 'user order total index value result cache request buffer state'.split(' ');
const word = () => WORDS[random(WORDS.length)];
const lines = (count) =>
  Array.from({ length: count }, () => `  const ${word()}${random(1000)} = ${word()}.${word()}(${word()});\n`).join('');

/** Source files of 10 to 200 lines, 25 to a folder. One in a hundred has the line that the searches find. */
function makeProject(name, files) {
  for (let n = 0; n < files; n++) {
    const folder = join(root, name, `package${Math.floor(n / 500)}`, `module${Math.floor(n / 25)}`);
    if (n % 25 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, `file${n}.ts`),
      lines(10 + random(190)) + (n % 100 ? '' : 'function parseInvoice() {}\n'),
    );
  }
  writeFileSync(join(root, name, '.gitignore'), 'node_modules/\ndist/\n*.log\ncoverage/\n.env*\n');
}

async function searches() {
  const ripgrep = async (...args) =>
    (await promisify(execFile)('rg', ['--no-require-git', ...args], { cwd: root })).stdout.trim();
  const rows = [];
  for (const files of [1000, 10_000]) {
    const path = `project${files}`;
    makeProject(path, files);
    const cases = [
      ...['parseInvoice', 'function\\s+\\w+Invoice', '^[^=]*Invoice'].map((pattern) => [
        `search_files \`${pattern}\``,
        () => call('search_files', { path, pattern }),
        () => ripgrep('--line-number', pattern, path),
      ]),
      [
        'list_files `*00.ts`',
        () => call('list_files', { path, glob: '*00.ts' }),
        () => ripgrep('--files', '--glob', '*00.ts', path),
      ],
    ];
    for (const [name, ours, theirs] of cases) {
      assert.deepEqual((await ours()).split('\n').sort(), (await theirs()).split('\n').sort());
      const [own, peer] = [await medianMs(ours, 5, 1), await medianMs(theirs, 5, 1)];
      rows.push([name, files.toLocaleString('en-US'), figure(own), figure(peer), times(own / peer)]);
    }
  }
  printTable(['Call', 'Files', 'runchart, ms', 'ripgrep, ms', "Of ripgrep's time"], rows);
}

/** Each takes a scale of 1 or 10, prepares, and returns the work to time. */
const WORKLOADS = {
  'read_file, the last page of 100,000 lines'(scale) {
    writeFileSync(join(root, 'long.ts'), lines(100_000 * scale));
    return () => call('read_file', { path: 'long.ts', offset: 100_000 * scale - 100 });
  },
  'write_file, 5,000 lines'(scale) {
    const content = lines(5000 * scale);
    return () => call('write_file', { path: 'written.ts', content });
  },
  'edit_file, one place in 10,000 CRLF lines'(scale) {
    writeFileSync(join(root, 'one.ts'), `${lines(10_000 * scale)}round 0\n`.replaceAll('\n', '\r\n'));
    return (round) => call('edit_file', { path: 'one.ts', old_text: `round ${round}`, new_text: `round ${round + 1}` });
  },
  'edit_file, each of 10,000 CRLF lines'(scale) {
    writeFileSync(join(root, 'all.ts'), lines(10_000 * scale).replaceAll('\n', '\r\n'));
    return () => call('edit_file', { path: 'all.ts', old_text: 'const', new_text: 'const', replace_all: true });
  },
  'shell, 100 MB of output': (scale) => () => call('shell', { command: `head -c ${scale * 1e8} /dev/zero` }),
  'shellReviewer, 200 pipelines'(scale) {
    const args = { command: 'cat src/a.ts | grep -v "a b" | wc -l\n'.repeat(200 * scale) };
    const environment = { ...local, exec: async () => 0 };
    return () => call('shell', args, environment, shellReviewer());
  },
};

try {
  await searches();

  const scaled = [];
  for (const [name, prepare] of Object.entries(WORKLOADS)) {
    const [usual, large] = [await medianMs(prepare(1), 5, 1), await medianMs(prepare(10), 3, 1)];
    scaled.push([name, figure(usual), figure(large), times(large / usual)]);
  }
  printTable(['Call', 'ms', 'Ten times the size, ms', 'Growth'], scaled);

  const sandbox = sandboxEnvironment({ root });
  const small = [];
  for (const [name, work] of [
    ['read_file, 100 lines', () => call('read_file', { path: 'one.ts', limit: 100 })],
    ['shell `true`, local', () => call('shell', { command: 'true' })],
    ['shell `true`, sandbox', () => call('shell', { command: 'true' }, sandbox)],
  ]) {
    small.push([name, figure(await medianMs(work, 20, 1))]);
  }
  printTable(['Call', 'ms'], small);
} finally {
  rmSync(root, { recursive: true });
}
