import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const root = join(import.meta.dirname, '../..');

function tsc(project: string, ...flags: string[]) {
  const args = [join(root, 'node_modules/typescript/bin/tsc'), '-p', project, ...flags];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

test.each([
  ['argument, output, plugin and identity types are inferred', 'types'],
  ['results, policies, edits and scenarios are typed by tool', 'types/by-tool'],
])('%s, and mistakes do not compile', (_, project) => {
  expect(tsc(join(import.meta.dirname, project))).toEqual({ status: 0, output: '' });
});

/** An agent whose tools all have arguments of their own, and one use of each thing that is typed by tool. */
const programOf = (count: number) => `
import { type Agent, capability, createAgent, type PolicyFor, tool } from 'runchart';
import { explore, testModel } from 'runchart/testing';
import { z } from 'zod';
const agent = createAgent({ model: testModel(), capabilities: [capability({ id: 'all', tools: [${Array.from(
  { length: count },
  (_, n) => `
  tool({
    name: 't${n}',
    description: '',
    input: z.object({ id: z.string(), a${n}: z.int(), b${n}: z.array(z.object({ c: z.string() })).optional() }),
    execute: async ({ a${n} }) => ({ r${n}: a${n} }),
  })`,
)}] })] });
agent satisfies Agent;
const policy: PolicyFor<typeof agent> = (call) => (call.tool === 't0' && call.args.a0 < 5 ? 'allow' : 'ask');
const result = await agent.run('Hi.', { bindings: { policy, reviewer: ({ args }) => (args.a0 ? 'allow' : 'ask') } });
for (const call of result.calls) if (call.tool === 't0') call.value?.r0.toFixed();
for (const { tool, id, args } of result.pending)
  if (tool === 't0') await agent.run({ answers: [{ type: 'approve', id, args: { ...args, a0: 1 } }] });
for await (const event of agent.stream('Hi.')) if (event.type === 'call-start' && event.tool === 't0') event.args.a0.toFixed();
await explore(agent, {
  replies: [[{ calls: [{ tool: 't0', args: { id: 'a', a0: 1 } }] }]],
  invariants: { small: ({ executions }) => executions.every((each) => each.tool !== 't0' || each.args.a0 < 5) },
});
`;

// Instantiations are counted, since time depends on the machine.
test('a hundred tools type-check, and cost the checker little', () => {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/types-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ extends: '../../tsconfig.json', include: ['*.ts'] }));
  const [few, many] = [2, 100].map((count) => {
    writeFileSync(join(folder, 'agent.ts'), programOf(count));
    const { status, output } = tsc(folder, '--extendedDiagnostics', '--singleThreaded');
    expect(status, output).toBe(0);
    return Number(/Instantiations: +(\d+)/.exec(output)[1]);
  });
  expect(many - few).toBeLessThan(700_000);
});
