// Follows docs/tutorial.md block by block in an empty folder, with the packed package and a mock of Anthropic's API.
import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { addBetterSqlite, run } from './bundlers/app.ts';
import { serve } from './model/server.ts';

const root = join(import.meta.dirname, '..');
const blocks = [...readFileSync(join(root, 'docs/tutorial.md'), 'utf8').matchAll(/^```(.+?)\n(.*?)^```$/gms)];

const refund = (order: string, amount: number) => ({
  toolCalls: [{ name: 'refund', arguments: JSON.stringify({ order, amount }) }],
});
const paid = (order: string, amount: number) => [
  refund(order, amount),
  { content: `I have refunded ${amount} euros for order ${order}.` },
];
const REPLIES = [
  ...paid('A1', 20),
  ...paid('B2', 250),
  ...paid('C3', 300),
  refund('D4', 40),
  refund('D4', 40),
  { content: 'The refund of 40 euros for order D4 did go through.' },
];

/** Every diff on the page changes agent.ts, at the one place where its other lines stand. */
function applyDiff(path: string, diff: string): void {
  const without = (mark: string) => diff.replace(new RegExp(`^\\${mark}.*\n`, 'gm'), '').replace(/^./gm, '');
  const parts = readFileSync(path, 'utf8').split(without('+'));
  expect(parts, diff).toHaveLength(2);
  writeFileSync(path, parts.join(without('-')));
}

/** The page shows whole lines of what is printed, with … for whatever varies. */
const shownAs = (text: string): RegExp =>
  new RegExp(`^${text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&').replaceAll('…', '.*')}`, 'ms');

test('the tutorial does what it says', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'runchart-tutorial-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const { url, requests } = await serve(...REPLIES);
  const env = {
    ...process.env,
    NODE_OPTIONS: '',
    NODE_PATH: '',
    NO_COLOR: '1',
    ANTHROPIC_BASE_URL: `${url}/v1`,
    ANTHROPIC_API_KEY: 'test',
    npm_config_ignore_scripts: 'true',
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_update_notifier: 'false',
  };
  await run(root, ['npm', 'pack', '--ignore-scripts', '--loglevel=error', '--pack-destination', folder]);

  let printed = '';
  for (const [, kind, text] of blocks) {
    if (kind === 'ts file') writeFileSync(join(folder, text.slice('// '.length, text.indexOf('\n'))), text);
    else if (kind === 'diff') applyDiff(join(folder, 'agent.ts'), text);
    else if (kind === 'text') expect(printed).toMatch(shownAs(text));
    else {
      expect(['sh', 'sh fails']).toContain(kind);
      const shell = promisify(execFile)('bash', ['-ec', text], { cwd: folder, env, timeout: 200_000 });
      const { code = 0, stdout, stderr } = await shell.catch((error) => error);
      expect(code, text + stdout + stderr).toBe(kind === 'sh' ? 0 : 1);
      printed = stdout.replace(/ +$/gm, '');
      if (text.includes('npm install')) addBetterSqlite(folder);
    }
  }

  const ledger = readFileSync(join(folder, 'ledger.txt'), 'utf8').trim().split('\n');
  expect(ledger.map((line) => JSON.parse(line).order)).toEqual(['A1', 'B2', 'C3', 'D4']);
  expect(requests).toHaveLength(REPLIES.length);

  const options = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node';
  const programs = readdirSync(folder).filter((name) => name.endsWith('.ts'));
  const typeRoots = ['--typeRoots', join(root, 'node_modules/@types')];
  await run(folder, [join(root, 'node_modules/.bin/tsc'), ...options.split(' '), ...typeRoots, ...programs]);
});
