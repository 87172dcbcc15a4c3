import { type Environment, type RunContext, type Tool, ToolError, tool, toolContent } from 'runchart';
import { z } from 'zod';
import { unlessCutOff } from '../../cut-off.ts';
import { environmentOf, roomIn } from './file-tool.ts';
import { BoundedOutput } from './output.ts';
import { asOwnWork } from './versions.ts';

export const SHELL_ID = 'environment/shell';

/** What the host finds in `result.calls` for a command. */
export interface ShellResult {
  /** 128 plus the signal's number for a command that was killed. */
  readonly exitCode: number;
  /** Standard output and standard error together, without the middle if they are long. */
  readonly output: string;
}

type WithShell = Environment & Required<Pick<Environment, 'exec'>>;

function withShell(ctx: RunContext): WithShell {
  const environment = environmentOf(ctx);
  if (environment.exec) return environment as WithShell;
  throw new ToolError(`The environment ${environment.readOnly ? 'is read-only and ' : ''}has no shell.`);
}

const input = z.strictObject({
  command: z
    .string()
    .min(1)
    .max(100_000)
    .refine((command) => !command.includes('\0'), 'A command cannot hold a NUL character'),
});

export const shell = (timeoutMs: number | undefined): Tool =>
  tool({
    name: 'shell',
    description:
      'Run a Bash command in the root folder, and get its output and exit code. Each command starts afresh and has no input and no terminal, so editors and prompts fail. Whatever it leaves running is ended with it. The middle of a long output is cut: redirect it to a file to keep it all.',
    input,
    exclusive: true,
    timeoutMs,
    // Every command has the root as its resource, so without a key one that timed out would make all others ask.
    effectKey: ({ command }) => command,
    managed: { id: SHELL_ID, effects: 'execute', resources: (_, ctx) => [withShell(ctx).root] },
    async execute({ command }, ctx) {
      const kept = new BoundedOutput(roomIn(ctx));
      const environment = withShell(ctx);
      const exitCode = await asOwnWork(command, environment, ctx, () =>
        environment.exec(command, (chunk) => kept.add(chunk), ctx.signal).catch(unlessCutOff(ctx.signal)),
      );
      // An environment may report a command that it ended as one that exited, and a result would say that it ran whole.
      ctx.signal.throwIfAborted();
      const result: ShellResult = { exitCode, output: kept.toString() };
      // The exit code comes first, where no cut to the step's budget can take it.
      return toolContent([{ type: 'text', text: `[Exit code ${exitCode}]\n${result.output}` }], result);
    },
  });
