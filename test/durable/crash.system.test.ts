import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratchFiles } from '../stores/fixtures/scratch.ts';

const newPath = scratchFiles();

const PROGRAM = `
import { appendFileSync } from 'node:fs';
import { capability, createAgent, tool } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const [database, ledger, role] = process.argv.slice(1);
async function execute(_, ctx) {
  for (const name of ['charge', 'ship', 'mail']) {
    await ctx.step(name, () => appendFileSync(ledger, name + ';'));
    if (role === 'doomed') process.kill(process.pid, 'SIGKILL');
  }
}
const order = tool({ name: 'order', description: 'Orders.', input: z.object({}), idempotency: 'steps', execute });
const agent = createAgent({
  model: functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'order' }] } : 'Done.')),
  store: sqliteStore(database, { leaseMs: 1000 }),
  capabilities: [capability({ id: 'shop', tools: [order] })],
});
if (role === 'doomed') await agent.run('Order.');
const worker = agent.work({ onResult: ({ status }) => void (console.log(status), worker.stop()) });
`;

test('a tool that is killed after its charge charges, ships and mails once each', () => {
  const [database, ledger] = [newPath(), newPath()];
  const run = (role: string) =>
    spawnSync(process.execPath, ['--input-type=module', '-e', PROGRAM, database, ledger, role], { timeout: 60_000 });
  expect([run('doomed').signal, readFileSync(ledger, 'utf8')]).toEqual(['SIGKILL', 'charge;']);
  expect([`${run('worker').stdout}`, readFileSync(ledger, 'utf8')]).toEqual(['completed\n', 'charge;ship;mail;']);
});
