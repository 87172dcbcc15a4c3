import { z } from 'zod';
import { ASK_USER } from '../thread/messages.ts';
import type { Signature } from './signature.ts';
import { clientTool, type TypedTool } from './tool.ts';

export interface Question {
  readonly question: string;
  readonly choices?: readonly string[] | undefined;
  readonly multiple?: boolean | undefined;
}

const base = clientTool({
  name: ASK_USER,
  description: 'Ask the user a question and wait for the answer. Offer choices whenever you can.',
  idempotency: 'read-only',
  input: z.object({
    question: z.string().min(1),
    choices: z.array(z.string().min(1)).min(2).optional().describe('The answers that the user picks from.'),
    multiple: z.boolean().optional().describe('Whether the user may pick several choices.'),
  }),
});

/**
 * A client tool for questions. Answer with `resolve`: one of the choices, a list of them if the question is
 * `multiple`, or any text if it has no choices.
 *
 * @example
 * const agent = createAgent({ model, capabilities: [capability({ id: 'questions', tools: [askUser] })] });
 * const { pending, state } = await agent.run('Book a table.');
 * const answers = pending.map(({ id }) => ({ type: 'resolve' as const, id, value: 'At eight.' }));
 * await agent.run({ answers }, { state });
 */
export const askUser: TypedTool<Signature<typeof ASK_USER, Question, string | string[], Question, unknown, never>> =
  Object.freeze({
    ...(base as Omit<typeof base, '~tools'>),
    validateResult(value: unknown, { choices, multiple }: Question) {
      const one = choices ? z.enum(choices) : z.string();
      const result = (choices && multiple ? z.array(one) : one).safeParse(value);
      return result.success ? { value: result.data } : result.error;
    },
  });
