import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { functionModel } from 'runchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { codingAgent, codingBindings } from '../../examples/coding/agent.ts';
import { scratchProject } from '../../examples/coding/project.ts';
import { runUnattended } from '../../examples/coding/unattended.ts';

test('the agent turns a failing test into a passing one, and may not change the test', async () => {
  const args = ['--import', 'tsx', '--conditions=runchart-source', 'examples/coding/main.ts'];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  expect(stdout.replace(/ +/g, ' ').trim().split('\n')).toEqual([
    'shell "node --test" exit code 1',
    'search_files "function median" ok',
    'read_file "median.js" ok',
    'edit_file "median.test.js" denied',
    'edit_file "median.js" ok',
    'shell "node --test" exit code 0',
    '',
    'median() sorted its numbers as text. It now compares their values.',
  ]);
});

test('a model that only claims success fails the Run', async () => {
  const root = await scratchProject();
  onTestFinished(() => rm(root, { recursive: true }));
  const result = await codingAgent(functionModel(() => 'Fixed.')).run('Fix it.', { bindings: codingBindings(root) });
  expect(result.error).toMatchObject({
    code: 'output_retries_exhausted',
    message: expect.stringContaining('still fail'),
  });
});

/** A project whose tests never end, and a model that runs them, mends the code and then runs `commands`. */
async function afterTimeout(...commands: string[]) {
  const root = await scratchProject();
  onTestFinished(() => rm(root, { recursive: true }));
  await writeFile(join(root, 'median.js'), 'setInterval(() => {}, 1000);\nexport const median = () => 0;\n');
  const content = 'export const median = (values) => (values.length === 4 ? 2.5 : 10);\n';
  const calls = [
    { tool: 'shell', args: { command: 'node --test' } },
    { tool: 'write_file', args: { path: 'median.js', content } },
    ...commands.map((command) => ({ tool: 'shell', args: { command } })),
  ];
  const model = functionModel(({ step }) => (calls[step] ? { calls: [calls[step]] } : 'Fixed.'));
  return { agent: codingAgent(model, 5000), bindings: codingBindings(root) };
}

test('after a command times out, other commands run without asking', async () => {
  const { agent, bindings } = await afterTimeout('ls', 'node --test median.test.js');
  const { status, calls } = await agent.run('Fix it.', { bindings });
  expect([status, ...calls.map(({ outcome }) => outcome)]).toEqual(['completed', 'unknown', 'ok', 'ok', 'ok']);
});

test('after the tests time out, the example runs them again unattended, and nothing else that asks', async () => {
  const { agent, bindings } = await afterTimeout('node --test', 'rm median.test.js');
  const outcomes: string[] = [];
  const { output } = await runUnattended(agent, 'Fix it.', bindings, ({ outcome }) => outcomes.push(outcome));
  expect([output, ...outcomes]).toEqual(['Fixed.', 'unknown', 'ok', 'ok', 'denied']);
});
