import { inspect } from 'node:util';
import { messageOf, type RunchartError } from '../src/base/errors.ts';
import { EXIT, exitCodeOfRefusal } from './exit.ts';
import { printError, printJson } from './terminal/print.ts';
import { printable } from './terminal/text.ts';

export interface JsonOption {
  readonly json?: boolean;
}

const closers: (() => unknown)[] = [];

/** Closes something once the command has ended, however it ends. The last to be opened closes first. */
export function closeAtExit(close: () => unknown): void {
  closers.push(close);
}

function report(thrown: unknown, { json }: JsonOption): number {
  // By name, because an agent's module may have its own copy of the package.
  const code = (thrown as Error | undefined)?.name === 'RunchartError' ? (thrown as RunchartError).code : 'internal';
  printError(messageOf(thrown));
  if (process.env.RUNCHART_DEBUG) process.stderr.write(`${printable(inspect(thrown))}\n`);
  if (json) printJson({ error: { code, message: messageOf(thrown) } });
  return exitCodeOfRefusal(code);
}

const flushed = (stream: NodeJS.WriteStream): Promise<unknown> => new Promise((resolve) => stream.write('', resolve));

/** Runs a command to the end of the process, which a timer or a pool in the agent's module would otherwise keep open. */
export async function perform(command: () => Promise<number>, options: JsonOption): Promise<never> {
  let code = await command().catch((thrown) => report(thrown, options));
  for (const close of closers.reverse()) {
    try {
      await close();
    } catch (thrown) {
      printError(messageOf(thrown));
      code ||= EXIT.failed;
    }
  }
  await Promise.all([process.stdout, process.stderr].map(flushed));
  return process.exit(code);
}
