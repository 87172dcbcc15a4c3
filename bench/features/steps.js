// Whether a call's steps, their undos and a worker's due Threads cost in line with their number.
import assert from 'node:assert/strict';
import { capability, createAgent, memoryStore, ToolError, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';
import { growth } from '../measure.js';
import { figure, printTable, times, verdict } from '../table.js';

const MAX_GROWTH = 12;
const SIZE = 100;

function agentWith(body, store) {
  const execute = (_, ctx) => body(ctx);
  const order = tool({ name: 'order', description: 'Orders.', input: z.object({}), idempotency: 'steps', execute });
  const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'order' }] } : 'Done.'));
  return createAgent({ model, store, capabilities: [capability({ id: 'shop', tools: [order] })] });
}

function calling(count, store, { isSideBySide, isUndone }) {
  let effects;
  const act = () => ++effects;
  const agent = agentWith(async (ctx) => {
    const steps = [];
    for (let index = 0; index < count; index++) {
      steps.push(ctx.step(`step ${index}`, act, { undo: act }));
      if (!isSideBySide) await steps[index];
    }
    await Promise.all(steps);
    if (isUndone) throw new ToolError('No.');
  }, store);
  return async () => {
    effects = 0;
    const { calls } = await agent.run('Order.');
    assert.deepEqual([calls[0].outcome, effects], isUndone ? ['failed', 2 * count] : ['ok', count]);
  };
}

/** It includes making the Threads due. */
const working = (count) => async () => {
  const agent = agentWith((ctx) => ctx.step('ship', () => {}), memoryStore());
  for (let index = 0; index < count; index++) await agent.answer(`order-${index}`, [], { prompt: 'Order.' });
  const statuses = [];
  let worker;
  await new Promise((done, onError) => {
    worker = agent.work({ onError, onResult: ({ status }) => statuses.push(status) === count && done() });
  });
  await worker.stop();
  assert.ok(statuses.every((status) => status === 'completed'));
};

const SHAPES = {
  'Steps in turn': {},
  'Steps side by side': { isSideBySide: true },
  'Steps, all undone': { isUndone: true },
};
const JOBS = Object.entries(SHAPES).flatMap(([title, shape]) => [
  [title, 'none', (count) => calling(count, undefined, shape)],
  [title, 'memory', (count) => calling(count, memoryStore(), shape)],
]);

const rows = [];
for (const [title, store, make] of [...JOBS, ['Due Threads', 'memory', working]]) {
  const [small, large] = await growth(SIZE, make);
  rows.push([title, store, figure(small), figure(large), times(large / small), verdict(large / small <= MAX_GROWTH)]);
}
printTable(['Job', 'Store', `CPU ms for ${SIZE}`, 'CPU ms at ten times', 'Growth', `At most ${MAX_GROWTH}×`], rows);
