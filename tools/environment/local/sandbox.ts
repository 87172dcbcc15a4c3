import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { checkOptions, type Environment, is, RunchartError } from 'runchart';
import { runCommand, UNATTENDED } from './command.ts';
import { existing, FOLDER_SHAPE, type FolderOptions, isPath, onDisk } from './on-disk.ts';
import { isWithin } from './paths.ts';
import { findProgram, hostPath } from './programs.ts';

export interface SandboxOptions extends FolderOptions {
  /** Gives commands the host's network, its loopback services included. Off by default. */
  readonly network?: boolean;
  /** More files and folders that commands may read, such as a toolchain. They lie outside the root. */
  readonly mounts?: readonly string[];
}

const SHAPE = { ...FOLDER_SHAPE, network: is.boolean, mounts: is.listOf(isPath) };

const ISOLATION = ['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'];

/** Programs and libraries. Mounting all of / read-only would leave secrets readable and Unix sockets open. */
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64'];
const SETTINGS = ['/etc/alternatives', '/etc/ld.so.cache', '/etc/localtime', '/etc/passwd', '/etc/group'];
const NETWORK_SETTINGS = [
  '/etc/resolv.conf',
  '/etc/hosts',
  '/etc/nsswitch.conf',
  '/etc/ssl/certs',
  '/etc/pki/tls/certs',
  '/etc/pki/ca-trust/extracted',
];

const ADVICE =
  'sandboxEnvironment needs Linux with bubblewrap (apt install bubblewrap) and unprivileged user namespaces. It never runs a command without them.';

const mount = (flag: string, paths: readonly string[]): string[] => paths.flatMap((path) => [flag, path, path]);

function argumentsFor({ root, readOnly }: Environment, network: boolean, mounts: readonly string[]): string[] {
  // A later mount covers an earlier one, and the root may lie under /tmp or under any of the mounts.
  return [
    ...ISOLATION,
    ...(network ? ['--share-net'] : []),
    ...mount('--ro-bind-try', [...SYSTEM, ...SETTINGS, ...(network ? NETWORK_SETTINGS : [])]),
    ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ...mount('--ro-bind', mounts),
    ...mount(readOnly ? '--ro-bind' : '--bind', [root]),
    ...['--remount-ro', '/', '--chdir', root],
  ];
}

/** The host's Node, wherever it is installed. Some builds, such as conda's, load libraries from beside it. */
function hostNode(): string[] {
  const libraries = join(process.execPath, '../../lib');
  const isLinked = readFileSync('/proc/self/maps', 'utf8').includes(` ${libraries}/lib`);
  return isLinked ? [process.execPath, libraries] : [process.execPath];
}

const working = new Set<string>();

/** Containers and hardened kernels often have bubblewrap but forbid its namespaces. That must show at once. */
function probe(program: string, args: readonly string[]): void {
  if (working.has(program)) return;
  const { status, stderr, error } = spawnSync(program, args, { env: { PATH: '/usr/bin:/bin' }, encoding: 'utf8' });
  if (status !== 0) {
    const why = error?.message ?? stderr.trim();
    throw new RunchartError('missing_dependency', `bubblewrap cannot make a sandbox here (${why}). ${ADVICE}`);
  }
  working.add(program);
}

/**
 * A folder on this machine whose commands see only that folder and the system's programs, and have no network.
 *
 * @example
 * const environment = sandboxEnvironment({ root: './project', env: { CI: '1' } });
 * await agent.run('Run the tests.', { bindings: { environment } });
 */
export function sandboxEnvironment(options: SandboxOptions): Environment {
  checkOptions('invalid_bindings', 'sandboxEnvironment()', options, SHAPE, ['root']);
  const files = onDisk('sandboxEnvironment', options);
  const { root } = files;
  const program = findProgram('bwrap', root, ADVICE);
  const mounts = (options.mounts ?? []).map((path) => existing('An entry of sandboxEnvironment().mounts', path));
  // A command could move a folder above such a mount and leave a link, which the next command would see through.
  const inner = mounts.find((path) => isWithin(root, path));
  if (inner !== undefined) {
    const message = `sandboxEnvironment().mounts has ${inner}, which is inside the root. Commands see it already.`;
    throw new RunchartError('invalid_bindings', message);
  }
  const node = hostNode().filter((path) => !isWithin(root, path));
  const bash = [...argumentsFor(files, options.network === true, [...node, ...mounts]), 'bash', '--norc', '-c', '--'];
  probe(program, [...bash, 'true']);

  const visible = hostPath().filter((path) => [...SYSTEM, ...mounts].some((folder) => isWithin(folder, path)));
  const PATH = [...new Set([dirname(process.execPath), ...visible, '/usr/bin', '/bin'])].join(':');
  // Given to bubblewrap itself: arguments show in `ps`, and commands can read the environment of their process 1.
  const env = { PATH, HOME: '/tmp', LANG: 'C.UTF-8', ...UNATTENDED, ...options.env };

  return {
    ...files,
    exec: (command, onOutput, signal) => runCommand({ program, args: [...bash, command], root, env }, onOutput, signal),
  };
}
