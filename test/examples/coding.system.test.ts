import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { functionModel } from 'runchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { codingAgent, codingBindings } from '../../examples/coding/agent.ts';
import { scratchProject } from '../../examples/coding/project.ts';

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
