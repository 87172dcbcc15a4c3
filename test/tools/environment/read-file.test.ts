import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { capability, createAgent, type Environment, tool } from 'runchart';
import { environmentTools, localEnvironment } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { callIn, scratch } from './scratch.ts';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

/** Follows each page's last note, as a model would, and puts the lines together again. */
async function readAll(environment: Environment, path: string, offset = 1, resultBytes = 65_536): Promise<string[]> {
  const lines: string[] = [];
  for (let range: object | undefined = { offset }; range; ) {
    const { text, outcome } = await callIn(
      environment,
      'read_file',
      { path, ...range },
      {},
      { limits: { resultBytes } },
    );
    expect(outcome).toBe('ok');
    for (const [, number, line] of text.matchAll(/^(\d+)\t([^\n]*)/gm)) {
      lines[Number(number) - offset] = (lines[Number(number) - offset] ?? '') + line;
    }
    const next = /Go on with offset (\d+)(?: and column (\d+))?\.\]$/.exec(text);
    range = next ? { offset: Number(next[1]), column: Number(next[2] ?? 1) } : undefined;
  }
  return lines;
}

describe('text', () => {
  test.each([
    ['LF', 'één\n\ntwo\n'],
    ['no last line end', 'één\n\ntwo'],
    ['CRLF', 'één\r\n\r\ntwo\r\n'],
    ['CR', 'één\r\rtwo\r'],
    ['a BOM', '\uFEFFéén\r\n\ntwo\n'],
  ])('a file with %s reads the same', async (_, content) => {
    expect((await scratch({ a: content }).call('read_file', { path: 'a' })).text).toBe('1\téén\n2\t\n3\ttwo');
  });

  test('a range says how to go on, unless it reaches the end', async () => {
    const { call } = scratch({ a: 'a\nb\nc\nd\n' });
    const read = async (offset: number) => (await call('read_file', { path: 'a', offset, limit: 2 })).text;
    expect(await read(2)).toBe('2\tb\n3\tc\n[There is more. Go on with offset 4.]');
    expect(await read(3)).toBe('3\tc\n4\td');
    expect(await read(5)).toBe('That is past the end of the file, whose last line is 4.');
  });

  test('pages add up to the file, however its bytes arrive', async () => {
    const { environment } = scratch();
    const line = fc.string({ unit: fc.constantFrom('a', ' ', 'é', '😀'), maxLength: 150, size: 'max' });
    const property = fc.asyncProperty(
      fc.array(line, { minLength: 1, maxLength: 6 }),
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.integer({ min: 1, max: 9 }),
      async (lines, end, size) => {
        // The tool gathers a file's start to see what it is, so the lines that matter come after that.
        const all = [...Array<string>(200).fill('x'.repeat(40)), ...lines];
        const bytes = Buffer.from(all.join(end) + end);
        async function* read() {
          yield bytes.subarray(0, 8000);
          for (let at = 8000; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
        }
        expect(await readAll({ ...environment, read }, 'a', 201, 1124)).toEqual(lines);
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 15 });
  });

  test.each([
    ['windows-1252', Buffer.from('caf\xe9 5 \x80', 'latin1'), 'café 5 €'],
    ['cp949', Buffer.from('8c63b9e6', 'hex'), '똠방'],
    ['shift_jis', Buffer.from('93fa967b8cea', 'hex'), '日本語'],
    ['utf-16le', Buffer.from('café', 'utf16le'), 'café'],
  ])('text in %s is refused with the remedy, and read once that is named', async (encoding, a, text) => {
    const { call } = scratch({ a });
    expect(await call('read_file', { path: 'a' })).toMatchObject({
      outcome: 'failed',
      text: expect.stringMatching(/not UTF-8 text.*call again with the encoding/),
    });
    expect((await call('read_file', { path: 'a', encoding })).text).toBe(`1\t${text}`);
  });

  test('a log with a NUL in it is refused for that, and read once it is said to be UTF-8', async () => {
    const { call } = scratch({ a: 'a\0b' });
    expect((await call('read_file', { path: 'a' })).text).toContain('NUL bytes');
    expect((await call('read_file', { path: 'a', encoding: 'utf-8' })).text).toBe('1\ta\0b');
  });

  test('UTF-16 with a BOM is read as it is', async () => {
    const a = Buffer.from('\uFEFFé\r\nb', 'utf16le');
    const { call } = scratch({ a, b: Buffer.from(a).swap16() });
    for (const path of ['a', 'b']) expect((await call('read_file', { path })).text).toBe('1\té\n2\tb');
  });

  test.each([
    ['a last character that is cut off', 'café', undefined, 'caf\uFFFD'],
    ['a stray byte in text that is said to be UTF-8', 'a\xffb', 'utf-8', 'a\uFFFDb'],
  ])('%s is pointed out', async (_, bytes, encoding, shown) => {
    const { text } = await scratch({ a: Buffer.from(bytes, 'latin1') }).call('read_file', { path: 'a', encoding });
    expect(text.split('\n')).toEqual([`1\t${shown}`, expect.stringContaining('bytes that are not UTF-8')]);
  });

  test('an empty file is not an error', async () => {
    expect(await scratch({ a: '' }).call('read_file', { path: 'a' })).toMatchObject({
      outcome: 'ok',
      text: '[The file is empty.]',
    });
  });
});

test('an image reaches the model as an image, of the type that its content has', async () => {
  const { seen } = await scratch({ 'shot.JPG': PNG }).call('read_file', { path: 'shot.JPG' });
  expect(seen).toMatchObject([{ mediaType: 'image/png', data: PNG.toString('base64') }]);
});

test.each([
  ['missing', 'missing does not exist.'],
  ['folder', 'folder is a folder, not a file.'],
  ['folder/a/b', 'folder/a/b has a file where a folder should be.'],
  ['fifo', 'fifo is not a regular file.'],
  ['binary', 'not UTF-8 text'],
  ['huge.png', 'over 5 MiB'],
])('reading %s fails with the cause', async (path, cause) => {
  const huge = Buffer.concat([PNG, Buffer.alloc(5 * 2 ** 20)]);
  const { call, at } = scratch({ 'folder/a': '', binary: Buffer.from([1, 0, 2]), 'huge.png': huge });
  execFileSync('mkfifo', [at('fifo')]);
  expect(await call('read_file', { path })).toMatchObject({ outcome: 'failed', text: expect.stringContaining(cause) });
});

describe('spill', () => {
  const rows = Array.from({ length: 9000 }, (_, id) => ({ id, name: `née ${id}` }));

  async function spillIn(environment: Environment) {
    const dump = tool({
      name: 'dump',
      description: '',
      input: z.object({}),
      result: { overflow: 'spill' },
      execute: () => rows,
    });
    const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'dump' }] } : 'Done.'));
    const agent = createAgent({ model, capabilities: [environmentTools(), capability({ id: 'db', tools: [dump] })] });
    const { warnings } = await agent.run('Go.', { bindings: { environment } });
    return { warnings, path: /in the file (\S+)\. /.exec(String(model.requests[1]?.results[0]?.value))?.[1] };
  }

  test('the model can read all of a result that is one long line, and listings leave it out', async () => {
    const { environment, call } = scratch();
    const { path = '' } = await spillIn(environment);
    expect(await readAll(environment, path)).toEqual([JSON.stringify(rows)]);
    expect((await call('search_files', { pattern: 'née 8999', path })).text).toContain('"id":8999');
    expect((await call('list_files', { glob: '*.txt' })).text).toBe('[Nothing was found.]');
  });

  test('a read-only environment stays untouched, and the host is told', async () => {
    const { root, call } = scratch();
    const { path, warnings } = await spillIn(localEnvironment({ root, readOnly: true }));
    expect([path, warnings]).toEqual([undefined, [expect.stringContaining('read-only')]]);
    expect((await call('list_files', { include_ignored: true })).text).toBe('[Nothing was found.]');
  });
});
