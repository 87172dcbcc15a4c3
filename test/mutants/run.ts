// Changes the code that authorizes a call, and the code that applies a fact, in one place at a time: it negates each
// condition, drops each side of `&&` and `||`, and removes each statement. Some test must then fail.
//   run.ts [--sample <count>] [--seed <number>] [--workers <count>] [pattern of names]
import { hash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { startVitest } from 'vitest/node';
import { EQUIVALENT } from './equivalent.ts';
import { mutate } from './mutate.ts';

const SOURCES = [
  ...['authorize', 'approval', 'approvers', 'repeats'].map((name) => `src/runtime/call/${name}.ts`),
  ...['quorum', 'authority', 'apply', 'apply-call'].map((name) => `src/thread/${name}.ts`),
];

/** Those that catch most come first, since a mutant is tried no further once it is caught. */
const TESTS = [
  'thread/apply',
  'thread/authority',
  'call/authorize',
  'safe/unattended',
  'durable/anywhere',
  'safe/same-action',
  'safe/what-was-approved',
  'safe/equal-calls',
  'safe/policy-reach',
  'call/permissions',
  'call/uncertain',
  'durable/steps',
  'thread/altered-state',
  'run/approvals',
  'run/subagents',
  'safe/late-results',
  'model/provider-approval',
  'thread/continue',
  'agent/output',
].map((name) => `test/${name}.test.ts`);

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    sample: { type: 'string' },
    seed: { type: 'string', default: '1' },
    workers: { type: 'string', default: '100%' },
  },
});

const files = new Map(SOURCES.map((path) => [resolve(path), mutate(path, readFileSync(path, 'utf8'))]));
const all = [...files.values()].flatMap(({ mutants }) => mutants);
const gone = Object.keys(EQUIVALENT).filter((name) => !all.some((mutant) => mutant.name === name));
if (gone.length > 0) throw new Error(`equivalent.ts lists mutants that no longer exist:\n${gone.join('\n')}`);

const named = all.filter(({ name }) => !(name in EQUIVALENT) && new RegExp(positionals[0] ?? '').test(name));
const count = Math.min(Number(values.sample ?? Infinity), named.length);
// Ranked by name, a sample stays the same when code elsewhere changes.
const rankOf = ({ name }) => hash('sha256', `${values.seed} ${name}`);
const chosen = named.toSorted((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1)).slice(0, count);

const directory = mkdtempSync(join(tmpdir(), 'runchart-mutants-'));
const env = { MUTANTS_WANTED: join(directory, 'wanted.json'), MUTANTS_CAUGHT: join(directory, 'caught.txt') };
writeFileSync(env.MUTANTS_WANTED, JSON.stringify(chosen.map(({ name }) => name)));
writeFileSync(env.MUTANTS_CAUGHT, '');
Object.assign(process.env, env);

class InOrder {
  shard = (specs) => specs;
  sort = (specs) => TESTS.flatMap((path) => specs.filter(({ moduleId }) => moduleId === resolve(path)));
}

await startVitest(
  'test',
  [],
  {
    config: false,
    watch: false,
    include: TESTS,
    runner: resolve('test/mutants/runner.ts'),
    sequence: { sequencer: InOrder },
    maxWorkers: Number(values.workers) || values.workers,
    execArgv: ['--no-warnings'],
    testTimeout: 2000,
    dangerouslyIgnoreUnhandledErrors: true,
    reporters: [
      {
        onUserConsoleLog: ({ content }) => content.startsWith('Left out') && console.warn(content.trim()),
        onTestModuleEnd: (file) => console.log(`tried     ${file.relativeModuleId}`, ...file.errors()),
      },
    ],
  },
  {
    ssr: { resolve: { conditions: ['runchart-source', 'node'] } },
    plugins: [{ name: 'mutants', enforce: 'pre', transform: (_, id) => files.get(id)?.code }],
  },
);

const caught = new Set(readFileSync(env.MUTANTS_CAUGHT, 'utf8').split('\n'));
rmSync(directory, { recursive: true });
const survivors = chosen.filter(({ name }) => !caught.has(name));
for (const { name, line } of survivors) console.log(`SURVIVED  ${name}  (line ${line})`);
console.log(
  `Tried ${count} of ${all.length} mutants, of which ${Object.keys(EQUIVALENT).length} are listed as equivalent.`,
);
console.log(`mutants: ${count - survivors.length} passed, ${survivors.length} failed`);
process.exitCode = survivors.length > 0 || count === 0 ? 1 : 0;
