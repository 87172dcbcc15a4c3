import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { drive } from '../../cli/drive.ts';
import { gate } from '../http/shop.ts';

test('a late result does not take the question off the screen', async () => {
  const [landing, landed] = [gate(), gate()];
  const described = { description: 'Acts', input: z.object({}) };
  const tools = [
    tool({ name: 'pay', ...described, timeoutMs: 10, execute: () => landing.opened }),
    tool({ name: 'mail', ...described, permission: 'ask', execute: () => 'sent' }),
  ];
  const replies = [{ calls: [{ tool: 'pay' }] }, { calls: [{ tool: 'mail' }] }];
  const model = functionModel(({ step }) => replies[step] ?? 'Done.');
  const run = createAgent({ model, capabilities: [capability({ id: 'shop', tools })] }).start('Go.');
  const view = { show: ({ type }) => type === 'answer' && landed.open() };
  const result = await drive(run, view, async ({ id }, signal) => {
    landing.open();
    await landed.opened;
    if (signal.aborted) run.send({ type: 'cancel' });
    return { type: 'approve', id };
  });
  expect(result).toMatchObject({ status: 'completed', unknown: [] });
});

test('an edit starts from the arguments as they were written, so that none is transformed twice', async () => {
  const input = z.object({ order: z.string(), amount: z.number().transform((euros) => euros * 100) });
  const pay = tool({ name: 'pay', description: 'Pays', input, permission: 'ask', execute: (args) => args });
  const call = { tool: 'pay', args: { order: 'A', amount: 5 } };
  const model = functionModel(({ step }) => (step === 0 ? { calls: [call] } : 'Done.'));
  const run = createAgent({ model, capabilities: [capability({ id: 'shop', tools: [pay] })] }).start('Go.');
  const { calls } = await drive(run, { show() {} }, async ({ id, written }) => ({
    type: 'approve',
    id,
    ...(written.order === 'A' && { args: { ...written, order: 'B' } }),
  }));
  expect(calls[0].value).toEqual({ order: 'B', amount: 500 });
});
