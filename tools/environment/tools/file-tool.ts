import { type Effect, type RunContext, type Tool, type ToolContext, ToolError, tool } from 'runchart';
import { z } from 'zod';
import { bindingOf } from '../../binding.ts';
import type { Target } from './target.ts';
import { rememberIfNew } from './versions.ts';

export const environmentOf = bindingOf(
  'environment',
  'environmentTools()',
  'sandboxEnvironment({ root }) or localEnvironment({ root })',
);

/** The text that a result may have, with room for a last note, if the core is not to cut off its end. */
export const roomIn = ({ limits }: RunContext): number =>
  Math.max(64, Math.min(limits.resultBytes, limits.stepResultBytes, 1024 * 1024) - 1024);

export const pathArgument = z.string().min(1).max(4096).describe('Relative to the root, or absolute and inside it.');

interface FileToolConfig<Input extends z.ZodType<{ path: string }>> {
  readonly name: string;
  readonly description: string;
  readonly input: Input;
  readonly effect: Extract<Effect, 'read' | 'write' | 'delete'>;
  execute(args: z.output<Input>, target: Target, ctx: ToolContext): Promise<unknown>;
}

/** A managed tool that works on one path. */
export function fileTool<Input extends z.ZodType<{ path: string }>>(config: FileToolConfig<Input>): Tool {
  const { name, description, input, effect, execute } = config;
  const reads = effect === 'read';

  return tool({
    name,
    description,
    input: input as z.ZodType<{ path: string }>,
    idempotency: reads ? 'read-only' : 'none',
    exclusive: !reads,
    managed: {
      id: `environment/${name}`,
      effects: effect,
      async resources(args, ctx) {
        const environment = environmentOf(ctx);
        if (!reads && environment.readOnly) throw new ToolError('The environment is read-only.');
        const path = await environment.resolve(args.path, { keepLink: effect === 'delete', signal: ctx.signal });
        if (!reads) await rememberIfNew({ environment, path }, ctx);
        return [path];
      },
    },
    execute: (args, ctx) =>
      execute(args as z.output<Input>, { environment: environmentOf(ctx), path: ctx.resources[0] as string }, ctx),
  });
}
