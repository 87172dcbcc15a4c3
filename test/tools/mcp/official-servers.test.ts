import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { calling, server } from './harness.ts';

const command = process.execPath;
const program = (name: string) =>
  createRequire(import.meta.url).resolve(`@modelcontextprotocol/server-${name}/dist/index.js`);

test('the everything server: text, images, structured results, progress and elicitation', async () => {
  const everything = server({
    id: 'e',
    command,
    args: [program('everything'), 'stdio'],
    stderr: 'ignore',
    onElicit: () => ({ action: 'accept', content: { name: 'from the host' } }),
  });
  const { agent, seen } = calling(
    [
      [
        ['e__echo', { message: 'hi' }],
        ['e__get-tiny-image'],
        ['e__get-structured-content', { location: 'Chicago' }],
        ['e__trigger-long-running-operation', { duration: 0.1, steps: 2 }],
        ['e__get-sum', { a: 'one', b: 2 }],
      ],
      [['e__trigger-elicitation-request']],
    ],
    { capabilities: [everything] },
  );
  const run = agent.stream('go');
  const progress = [];
  for await (const event of run) if (event.type === 'call-progress') progress.push(event.progress.done);
  const { calls } = await run.result;
  expect(calls.map(({ outcome }) => outcome)).toEqual(['ok', 'ok', 'ok', 'ok', 'failed', 'ok']);
  expect(seen()[0]).toBe('Echo: hi');
  expect(seen()[1]).toContainEqual(expect.objectContaining({ mediaType: 'image/png' }));
  expect(seen()[2]).toMatchObject({ temperature: expect.any(Number) });
  expect(seen()[5]).toContain('from the host');
  expect(progress).toEqual([1, 2]);
});

test('the filesystem server: writes, reads, images and errors', async () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'runchart-')));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [note, picture] = [join(root, 'note.txt'), join(root, 'picture.png')];
  writeFileSync(picture, 'the bytes of a picture');
  const { agent, seen } = calling(
    [
      [['fs__write_file', { path: note, content: 'Grüße' }]],
      [
        ['fs__read_text_file', { path: note }],
        ['fs__read_media_file', { path: picture }],
        ['fs__read_text_file', { path: join(root, 'absent') }],
      ],
    ],
    { capabilities: [server({ id: 'fs', command, args: [program('filesystem'), root], stderr: 'ignore' })] },
  );
  const { calls, warnings } = await agent.run('go');
  expect([warnings, calls.map(({ outcome }) => outcome)]).toEqual([[], ['ok', 'ok', 'ok', 'unknown']]);
  expect(readFileSync(note, 'utf8')).toBe('Grüße');
  expect(seen().slice(1)).toMatchObject(['Grüße', [{ mediaType: 'image/png' }], expect.stringContaining('ENOENT')]);
});
