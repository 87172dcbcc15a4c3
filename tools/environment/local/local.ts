import { checkOptions, type Environment } from 'runchart';
import { runCommand, UNATTENDED } from './command.ts';
import { FOLDER_SHAPE, type FolderOptions, onDisk } from './on-disk.ts';
import { findProgram } from './programs.ts';

export type LocalOptions = FolderOptions;

const INHERITED = ['PATH', 'HOME', 'USER', 'LANG', 'LC_ALL', 'TZ', 'TMPDIR'];

/**
 * The command has a session of its own, which Ctrl-C does not reach. So a watcher in its process group waits on the
 * lifeline, and ends the group if the host dies. It is forked twice, so that it is no child of the command's.
 */
const WATCHED = '( (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$0" --norc -c -- "$1" bash 3<&-';

/**
 * A folder on this machine. The file tools stay inside it, but a command can do whatever the host's user can: use
 * `sandboxEnvironment` to confine those too. For that reason a read-only local environment has no shell.
 *
 * @example
 * const environment = localEnvironment({ root: './notes', readOnly: true });
 * await agent.run('What is left to do?', { bindings: { environment } });
 */
export function localEnvironment(options: LocalOptions): Environment {
  checkOptions('invalid_bindings', 'localEnvironment()', options, FOLDER_SHAPE, ['root']);
  const files = onDisk('localEnvironment', options);
  const { root, readOnly } = files;
  if (readOnly || process.platform === 'win32') return files;
  const given = { ...options.env };

  return {
    ...files,
    async exec(command, onOutput, signal) {
      const program = findProgram('bash', root, 'Install Bash to use the shell tool.');
      const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
      const env = { ...inherited, ...UNATTENDED, ...given };
      const args = ['--norc', '-c', WATCHED, program, command];
      return runCommand({ program, args, root, env, lifeline: true }, onOutput, signal);
    },
  };
}
