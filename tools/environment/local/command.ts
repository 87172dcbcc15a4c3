import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net';
import { constants as os, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ToolError } from 'runchart';
import { codeOf } from './folder.ts';
import { MARK, treeEnder } from './process-tree.ts';
import { findProgram } from './programs.ts';

export interface Launch {
  readonly program: string;
  readonly args: readonly string[];
  readonly root: string;
  readonly env: NodeJS.ProcessEnv;
  /** Gives the program a descriptor 3 that reaches its end when the host process does. */
  readonly lifeline?: boolean;
}

/** Git runs its editor through a shell and quotes it in the error, so the comment reaches the model. */
const gitEditor = (variable: string): string =>
  `false # There is no terminal. To accept the text as it is, run with ${variable}=true`;

/**
 * Nobody is there to type. A program that opens the terminal fails by itself, because the command has none. These
 * variables stop those that would wait all the same, and they outrank what the user's configuration files say.
 */
export const UNATTENDED = {
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  EDITOR: 'false',
  VISUAL: 'false',
  GIT_EDITOR: gitEditor('GIT_EDITOR'),
  GIT_SEQUENCE_EDITOR: gitEditor('GIT_SEQUENCE_EDITOR'),
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  // At the end of its input Vim waits for keys on standard error. This fires after any commands given with `-c`.
  VIMINIT: 'set nomore | autocmd VimEnter * cquit',
};

/** How long to wait for the last output if a process that could not be ended still holds the pipe. */
const DRAIN_MS = 1000;

/**
 * Node's own pipes are sockets, on which `echo > /dev/stderr` fails. One real pipe for both streams also keeps them
 * in the order they were written.
 */
async function openPipe(root: string): Promise<{ reader: number; writer: number }> {
  const mkfifo = findProgram('mkfifo', root, 'The shell tool needs a POSIX system.');
  const folder = await mkdtemp(join(tmpdir(), 'runchart-pipe-'));
  try {
    const path = join(folder, 'output');
    await promisify(execFile)(mkfifo, [path], { env: {} });
    return { reader: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writer: openSync(path, 'w') };
  } finally {
    await rm(folder, { recursive: true });
  }
}

function notStarted(error: unknown): never {
  const why =
    codeOf(error) === 'E2BIG' ? 'it is too long. Write it to a file and run that' : `of the error ${codeOf(error)}`;
  throw new ToolError(`The command was not started, because ${why}.`, { cause: error });
}

/** Runs a program to its end and returns its exit code. None of its processes outlives the call. */
export async function runCommand(
  { program, args, root, env, lifeline }: Launch,
  onOutput: (chunk: Uint8Array) => void,
  signal: AbortSignal,
): Promise<number> {
  const { reader, writer } = await openPipe(root).catch(notStarted);
  // Every read goes into one buffer, so that a flood of output makes no garbage.
  const onread: OnReadOpts = {
    buffer: Buffer.allocUnsafe(64 * 1024),
    callback(size, buffer) {
      onOutput(buffer.subarray(0, size));
      return true;
    },
  };
  const output = new Socket({ fd: reader, readable: true, writable: false, onread } as SocketConstructorOpts);
  const drained = new Promise((resolve) => output.once('close', resolve).on('error', resolve).resume());

  const mark = randomUUID();
  const start = async () => {
    try {
      signal.throwIfAborted();
      const stdio = ['ignore', writer, writer, lifeline ? 'pipe' : 'ignore'] as const;
      return spawn(program, args, { cwd: root, env: { ...env, [MARK]: mark }, detached: true, stdio: [...stdio] });
    } finally {
      closeSync(writer);
    }
  };
  try {
    const child = await start().catch(notStarted);
    const pid = child.pid ?? notStarted((await once(child, 'error'))[0]);
    const end = treeEnder(pid, mark);
    // In the listener itself, so that the processes are signalled before the Run reports that it was cancelled.
    signal.addEventListener('abort', end);
    if (signal.aborted) end();
    const [code, killedBy] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    signal.removeEventListener('abort', end);
    if (!signal.aborted) end();
    child.stdio[3]?.destroy();
    signal.throwIfAborted();

    const timer = setTimeout(() => setImmediate(() => output.destroy()), DRAIN_MS);
    await drained;
    clearTimeout(timer);
    return code ?? 128 + os.signals[killedBy];
  } finally {
    output.destroy();
  }
}
