import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from './project.ts';

test('npm start shows the refund example to its end, without a terminal', async () => {
  const env = { ...process.env, FORCE_COLOR: '0', npm_config_update_notifier: 'false' };
  const { stdout } = await promisify(execFile)('npm', ['start', '--silent'], { cwd: ROOT, env });
  const story = [
    '→ look_up_order',
    '→ refund',
    '· dispatching.paused',
    'A refund over 100 needs a manager.',
    'approved by manager',
    '· completed',
    'I have refunded 250 for order A-1001.',
    'Audit trail',
  ];
  const places = story.map((text) => stdout.indexOf(text));
  expect(places).not.toContain(-1);
  expect(places).toEqual(places.toSorted((a, b) => a - b));
  expect(stdout).toMatch(/To open this Run in the inspector: npm start -- --inspect\n$/);
});
