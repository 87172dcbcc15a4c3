import { z } from 'zod';
import { is } from '../base/options.ts';
import type { Agent } from './agent.ts';
import type { Deep, Signature } from './signature.ts';
import { CALL_SHAPE, type CallOptions, checkTool, described, type Tool, type TypedTool } from './tool.ts';
import type { TypesOf } from './typed.ts';

export interface SubagentConfig<Name extends string = string, Given extends Agent<unknown> = Agent<unknown>>
  extends CallOptions<{ prompt: string }> {
  readonly name: Name;
  readonly description: string;
  readonly agent: Given;
  /** There is none by default. */
  readonly timeoutMs?: number;
}

export interface SubagentTool extends Tool<{ prompt: string }> {
  readonly agent: Agent<unknown>;
}

type SignatureFor<Name extends string, Given> = Signature<
  Name,
  { prompt: string },
  TypesOf<Given>['output'],
  { prompt: string },
  TypesOf<Given>['identity'],
  Deep<TypesOf<Given>['tools']>
>;

const SHAPE = {
  ...CALL_SHAPE,
  name: is.string,
  description: is.string,
  timeoutMs: is.wholeNumber(1),
  agent: (agent: unknown) => (typeof (agent as Agent)?.with === 'function' ? undefined : 'an agent from createAgent()'),
};

let input: z.ZodType | undefined;

/**
 * A tool that starts a Run of another agent, with the prompt that the model writes, and returns its output.
 *
 * @example
 * const askClerk = subagent({ name: 'ask_clerk', description: 'Have the clerk arrange a room.', agent: clerk });
 * const planner = createAgent({ model, capabilities: [capability({ id: 'staff', tools: [askClerk] })] });
 */
export function subagent<Name extends string, Given extends Agent<unknown>>(
  config: SubagentConfig<Name, Given>,
): NoInfer<TypedTool<SignatureFor<Name, Given>>> & Pick<SubagentTool, 'agent'>;
export function subagent(config: SubagentConfig): SubagentTool {
  checkTool('subagent', config, SHAPE, ['description', 'agent']);
  input ??= z.object({
    prompt: z.string().regex(/\S/).describe('The whole task. The agent sees nothing else of this conversation.'),
  });
  return Object.freeze({ ...config, kind: 'subagent', ...described({ ...config, input }) });
}
