import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const HOST = '127.0.0.1';

export interface ServiceOptions {
  /** Where the server keeps its data. It is made if need be. */
  readonly directory: string;
  /** Any free port when left out. */
  readonly port?: number | undefined;
}

export interface Server {
  readonly exited: Promise<void>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Fails if the port is taken, so that another program's server is never taken for the one being started. */
export async function freePort(wanted = 0): Promise<number> {
  const probe = createServer().listen(wanted, HOST);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await probe[Symbol.asyncDispose]();
  return port;
}

/** Starts a program from PATH. `exited` rejects with the end of its output if it fails. */
export function launch(program: string, args: readonly string[], options: SpawnOptions): Server {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output = `${output}${chunk}`.slice(-2000);
    });
  }
  const kill = (): boolean => child.kill('SIGINT');
  process.once('exit', kill);
  const exited = once(child, 'close').then(
    ([code]) => {
      process.off('exit', kill);
      if (code !== 0 && !child.killed) throw new Error(`${program} failed:\n${output}`);
    },
    (error) => {
      throw new Error(`${program} could not be run (${error.code}). docs/deployment.md says how to put it on PATH.`);
    },
  );
  exited.catch(() => {});
  return {
    exited,
    async stop(signal = 'SIGINT') {
      child.kill(signal);
      await exited.catch(() => {});
    },
  };
}

const START_LIMIT_MS = 120_000;

/** Waits until `probe` stops throwing. */
export async function whenReady(server: Server, probe: () => Promise<unknown>): Promise<Server> {
  const deadline = Date.now() + START_LIMIT_MS;
  for (;;) {
    try {
      await probe();
      return server;
    } catch (error) {
      if (Date.now() > deadline) {
        await server.stop();
        throw error;
      }
    }
    await Promise.race([sleep(100), server.exited]);
  }
}
