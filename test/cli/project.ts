import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { shellWord } from '../../cli/terminal/text.ts';

export const ROOT = join(import.meta.dirname, '../..');
const BIN = join(ROOT, 'dist/cli/main.js');

type Env = Record<string, string>;

/** A running command. In a terminal, `stdout` is all that the screen was sent. */
class Running {
  stdout = '';
  stderr = '';
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
  #read = 0;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        this[name] += text;
      });
    }
    this.ended = once(child, 'close').then(([code]) => ({ code, stdout: this.stdout, stderr: this.stderr }));
    onTestFinished(() => void child.kill('SIGKILL'));
  }

  /** Waits for text that comes after whatever was last waited for. */
  async shows(wanted: string, stream: 'stdout' | 'stderr' = 'stdout'): Promise<void> {
    const find = (): number => {
      const at = this[stream].indexOf(wanted, this.#read);
      if (at < 0) throw new Error(`'${wanted}' was not shown in:\n${this.stdout}${this.stderr}`);
      return at + wanted.length;
    };
    this.#read = await vi.waitFor(find, { timeout: 30_000, interval: 10 });
  }

  async answers(question: string, keys: string): Promise<void> {
    await this.shows(question);
    this.child.stdin.write(keys);
  }
}

/** A scratch project with runchart installed, in which the built command runs with none of this process's variables. */
export function project(files: Record<string, string | Uint8Array> = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'runchart-cli-'));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/runchart'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(cwd, 'node_modules/zod'));
  cpSync(join(import.meta.dirname, 'fixtures'), cwd, { recursive: true });
  for (const [name, content] of Object.entries({ 'package.json': '{"type":"module"}', ...files })) {
    mkdirSync(join(cwd, name, '..'), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const launch = (program: string, args: string[], env: Env = {}) =>
    new Running(spawn(program, args, { cwd, env: { PATH: process.env.PATH, USER: 'operator', ...env } }));
  const start = (args: string[], env?: Env) => launch(process.execPath, [BIN, ...args], env);
  const read = (name: string): string => readFileSync(join(cwd, name), 'utf8');

  function run(args: string[], { input = '', env }: { input?: string; env?: Env } = {}) {
    const running = start(args, env);
    running.child.stdin.end(input);
    return running.ended;
  }

  return {
    cwd,
    read,
    start,
    run,
    json: async (args: string[]) => JSON.parse((await run([...args, '--json'])).stdout),
    /** In a real pseudo-terminal, which util-linux's `script` provides. */
    terminal(args: string[], env?: Env) {
      const command = `exec ${[process.execPath, BIN, ...args].map(shellWord).join(' ')}`;
      return launch('script', ['-qefc', command, '/dev/null'], { TERM: 'xterm', NO_COLOR: '1', ...env });
    },
    ledger: () =>
      existsSync(join(cwd, 'ledger.jsonl')) ? JSON.parse(`[${read('ledger.jsonl').trim().replaceAll('\n', ',')}]`) : [],
  };
}
