import type { Agent, Policy } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, type ToolOptions, text } from '../support/agents.ts';
import { approve, deny, outcomes, resume } from '../support/runs.ts';
import { A_REMEDY, WRITE } from './fixtures/parts.ts';

describe('in one reply, under a policy that asks over 100', () => {
  const EIGHTY = { order: 'A1', amount: 80 };
  const input = z.object({ order: z.string(), amount: z.int(), currency: z.string().default('EUR') });
  const policy: Policy = ({ args }) => (Number(args.amount) > 100 ? 'ask' : 'allow');
  const options = { bindings: { policy } };

  async function refunding(list: unknown[], more?: ToolOptions) {
    const refund = spy('refund', { input, managed: WRITE, ...more });
    const agent = agentWith([refund], [calls(...list.map((args): [string, unknown] => ['refund', args]))]);
    return { refund, agent, result: await agent.run('Refund.', options) };
  }

  test.each<[string, unknown, ToolOptions?]>([
    ['as it is', EIGHTY],
    ['written differently', '{"amount":80.0,"order":"A1"}'],
    ['with a default spelled out', { ...EIGHTY, currency: 'EUR' }],
    ['of a keyed tool', EIGHTY, { idempotency: 'key' }],
    ['of an exclusive tool', EIGHTY, { exclusive: true }],
  ])('the repeat of a managed call asks: %s', async (_, again, more) => {
    const { refund, agent, result } = await refunding([EIGHTY, again], more);
    expect([refund.runs.length, outcomes(result)]).toEqual([1, ['ok']]);
    expect(result.pending).toMatchObject([{ kind: 'approval', args: EIGHTY, reason: A_REMEDY }]);
    const last = await resume(agent, result, [approve(result.pending[0])], options);
    expect([last.status, refund.runs.length]).toEqual(['completed', 2]);
  });

  test('every repeat asks, wherever it stands', async () => {
    const { refund, agent, result } = await refunding([EIGHTY, { order: 'B2', amount: 80 }, EIGHTY, EIGHTY]);
    expect(result.pending).toHaveLength(2);
    await resume(
      agent,
      result,
      result.pending.map((call) => deny(call)),
      options,
    );
    expect(refund.runs.map(({ order }) => order)).toEqual(['A1', 'B2']);
  });

  test.each<[string, unknown, ToolOptions?]>([
    ['another amount', { ...EIGHTY, amount: 20 }],
    ['a managed read', EIGHTY, { managed: { ...WRITE, effects: 'read' } }],
    ['a read-only tool', EIGHTY, { idempotency: 'read-only' }],
    ['a tool that is not managed', EIGHTY, { managed: undefined }],
  ])('both calls run: %s', async (_, again, more) => {
    expect(outcomes((await refunding([EIGHTY, again], more)).result)).toEqual(['ok', 'ok']);
  });
});

describe('step after step', () => {
  const MAIL = calls(['mail', { to: 'support' }]);

  /** For each request, whether it tells the model more than the prompt and the tools' own results. */
  const noted = (agent: Agent<unknown>): boolean[] =>
    requestsOf(agent).map(({ messages }) =>
      messages
        .filter(({ role }) => role !== 'assistant')
        .flatMap(({ content }) => content as { text?: string; output?: { value: unknown } }[])
        .some((part) => !/^(Go\.|Sent\.\d?)$/.test(String(part.text ?? part.output?.value))),
    );

  test.each<[string, ToolOptions]>([
    ['a plain tool', {}],
    ['a read-only tool', { idempotency: 'read-only' }],
    ['a managed tool', { managed: WRITE, permission: 'allow' }],
  ])('the fourth equal call with an equal result gets a note and a warning: %s', async (_, options) => {
    const agent = agentWith([spy('mail', { execute: () => 'Sent.', ...options })], Array(4).fill(MAIL));
    const result = await agent.run('Go.');
    expect(noted(agent)).toEqual([false, false, false, false, true]);
    expect([result.status, outcomes(result), result.warnings]).toEqual([
      'completed',
      Array(4).fill('ok'),
      [text('mail')],
    ]);
  });

  test('the count goes on across pauses', async () => {
    const agent = agentWith([spy('mail', { permission: 'ask', execute: () => 'Sent.' })], Array(4).fill(MAIL));
    let result = await agent.run('Go.');
    while (result.status === 'suspended') result = await resume(agent, result, [approve(result.pending[0])]);
    expect([noted(agent), result.warnings]).toEqual([[false, false, false, false, true], [text('mail')]]);
  });

  test.each([
    ['the results differ', Array(6).fill(MAIL), true],
    ['the arguments differ', [1, 2, 3, 4, 5, 6].map((to) => calls(['mail', { to }])), false],
    ['another call comes between', [MAIL, MAIL, MAIL, calls(['mail', { to: 'sales' }]), MAIL, MAIL], false],
  ])('there is neither if %s', async (_, replies, counts) => {
    const mail = spy('mail', { execute: (): string => `Sent.${counts ? mail.runs.length : ''}` });
    const agent = agentWith([mail], replies);
    expect([(await agent.run('Go.')).warnings, noted(agent)]).toEqual([[], Array(7).fill(false)]);
  });
});
