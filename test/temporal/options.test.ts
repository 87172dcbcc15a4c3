import { createAgent, memoryStore } from 'runchart';
import { temporalClient, temporalWorker } from 'runchart/temporal';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';

const bare = createAgent({ model: functionModel(() => 'Hi.') });
const agent = bare.with({ name: 'clerk', store: memoryStore() });

test('an agent without a store is refused', async () => {
  expect(() => temporalClient(bare)).toThrow('temporalClient needs an agent with a store');
  await expect(temporalWorker(bare)).rejects.toMatchObject({ code: 'store_required' });
});

test('an agent with no name has no task queue by default', async () => {
  const unnamed = bare.with({ store: memoryStore() });
  expect(() => temporalClient(unnamed)).toThrow('needs an agent with a `name`, or a `taskQueue`');
  await temporalClient(unnamed, { taskQueue: 'support' }).close();
});

test.each([
  [{ binding: () => ({}) }, 'temporalWorker().binding is not known'],
  [{ bindings: {} }, 'temporalWorker().bindings must be a function'],
  [{ tls: 'yes' }, 'temporalWorker().tls must be true, false or an object'],
  [{ leaseMs: 1 }, 'leaseMs must be a whole number'],
])('the worker refuses %j before it connects', async (options, message) => {
  await expect(temporalWorker(agent, options as never)).rejects.toThrow(message);
});

test('the client refuses bad input before it connects', async () => {
  const client = temporalClient(agent);
  await expect(client.start(' ')).rejects.toThrow('The prompt is empty');
  await expect(client.start('Hi.', { bindings: {} } as never)).rejects.toThrow('start().bindings is not known');
  await expect(client.start('Hi.', { metadata: { at: new Date() } })).rejects.toThrow('metadata.at is an instance');
  await expect(client.result('nowhere')).rejects.toMatchObject({ code: 'not_found' });
  await client.close();
  await expect(client.start('Hi.')).rejects.toThrow('The client has been closed');
});
