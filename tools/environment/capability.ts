import { type Capability, capability, checkOptions, is, type RunContext } from 'runchart';
import { deleteFile, editFile, writeFile } from './tools/change-files.ts';
import { environmentOf } from './tools/file-tool.ts';
import { listFiles, searchFiles } from './tools/find-files.ts';
import { readFile } from './tools/read-file.ts';
import { shell } from './tools/shell.ts';

const NAMES = ['read_file', 'write_file', 'edit_file', 'list_files', 'search_files', 'delete_file', 'shell'] as const;

export type EnvironmentToolName = (typeof NAMES)[number];

export interface EnvironmentToolsOptions {
  /** The tools to offer. Left out, all seven. */
  readonly tools?: readonly EnvironmentToolName[];
  /** How long a command may run (default 600,000). After that it is ended, and its outcome is unknown. */
  readonly shellTimeoutMs?: number;
}

const SHAPE = { tools: is.listOf(is.oneOf(...NAMES)), shellTimeoutMs: is.wholeNumber(1) };

function instructionsFor(ctx: RunContext): string {
  const { readOnly, exec } = environmentOf(ctx);
  return [
    'You work in one folder, the root. Give paths relative to it.',
    ...(readOnly ? ['It is read-only: you cannot write, edit or delete files.'] : []),
    ...(exec ? [] : ['There is no shell.']),
  ].join(' ');
}

/**
 * File and shell tools that work on each Run's `bindings.environment`. Their ids are `environment/<name>`.
 *
 * @example
 * const agent = createAgent({ model, capabilities: [environmentTools()] });
 * await agent.run('Tidy the notes.', { bindings: { environment: localEnvironment({ root: './notes' }) } });
 */
export function environmentTools(options: EnvironmentToolsOptions = {}): Capability {
  checkOptions('invalid_definition', 'environmentTools()', options, SHAPE);
  const wanted: readonly string[] = options.tools ?? NAMES;
  const all = [readFile, writeFile, editFile, listFiles, searchFiles, deleteFile, shell(options.shellTimeoutMs)];
  return capability({
    id: 'environment',
    tools: all.filter(({ name }) => wanted.includes(name)),
    forRun: (ctx) => ({ instructions: instructionsFor(ctx) }),
  });
}
