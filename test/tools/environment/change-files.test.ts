import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import fc from 'fast-check';
import { localEnvironment } from 'runchart/environment';
import { describe, expect, test } from 'vitest';
import { inFormatOf } from '../../../tools/environment/tools/format.ts';
import { replaceText } from '../../../tools/environment/tools/replace.ts';
import { agentMaking, callIn, scratch } from './scratch.ts';

describe('write_file', () => {
  test('makes missing folders and leaves no draft', async () => {
    const { call, read, at } = scratch();
    expect((await call('write_file', { path: 'a/b/c.txt', content: 'é\r\n' })).text).toBe(
      'Wrote 4 bytes to a/b/c.txt.',
    );
    expect([read('a/b/c.txt'), readdirSync(at('a/b'))]).toEqual(['é\r\n', ['c.txt']]);
  });

  test.each([
    ['a BOM and CRLF', '\uFEFFone\r\ntwo\r\n', { content: 'one\n2\n3\n' }, '\uFEFFone\r\n2\r\n3\r\n'],
    ['CR', 'one\rtwo', { content: 'one\n2' }, 'one\r2'],
    ['mixed line ends', 'a\nb\r\nc\nd\r\ne\n', { content: 'A\nc\nd\nE\n' }, 'A\nc\nd\r\nE\n'],
    ['one BOM', '\uFEFFa\n', { content: '\uFEFFb\n' }, '\uFEFFb\n'],
    ["the content's own line ends", 'a\r\n', { content: 'a\r\nb\n' }, 'a\r\nb\n'],
    ['nothing, if it is verbatim', '\uFEFFa\r\n', { content: 'a\n', verbatim: true }, 'a\n'],
    ['the line ends of a very long file', `a\r\n${'€'.repeat(3e6)}`, { content: 'b\n' }, 'b\r\n'],
  ])('keeps %s', async (_, before, args, after) => {
    const { call, read } = scratch({ file: before });
    await call('write_file', { path: 'file', ...args });
    expect(read('file')).toBe(after);
  });

  test('changing one word changes no other byte, whatever the line ends', () => {
    const line = fc.tuple(fc.constantFrom('', 'a', 'b'), fc.constantFrom('\n', '\r\n')).map((parts) => parts.join(''));
    const lines = fc.array(line, { maxLength: 6 }).map((some) => some.join(''));
    const property = fc.property(fc.constantFrom('', '\uFEFF'), lines, lines, (bom, before, after) => {
      const shown = `${before}new${after}`.replaceAll('\r', '');
      expect(inFormatOf(`${bom}${before}old${after}`, shown)).toBe(`${bom}${before}new${after}`);
    });
    fc.assert(property, { seed: 5, numRuns: 1000 });
  });

  test.each(['latin1', 'utf16le'] as const)('changes a file in %s to UTF-8 only when told to', async (encoding) => {
    const { call, read, at } = scratch({ file: Buffer.from('café one', encoding) });
    expect((await call('write_file', { path: 'file', content: 'caf\uFFFD two' })).text).toContain('set verbatim');
    expect(readFileSync(at('file'), encoding)).toBe('café one');
    await call('write_file', { path: 'file', content: 'café two', verbatim: true });
    expect(read('file')).toBe('café two');
  });

  test('a reader meets the old content or the new, never a part', async () => {
    const versions = ['a', 'b'].map((letter) => letter.repeat(1_000_000));
    const { call, at } = scratch({ file: versions[0] as string });
    let writing = true;
    const writes = (async () => {
      for (let n = 1; n <= 8; n++) await call('write_file', { path: 'file', content: versions[n % 2] });
      writing = false;
    })();
    const seen = new Set<string>();
    while (writing) seen.add(await readFile(at('file'), 'utf8'));
    await writes;
    expect([...seen].map((text) => versions.indexOf(text)).sort()).toEqual([0, 1]);
  });

  test('a write that is aborted leaves the old file and no draft', async () => {
    const { environment, at, read, root } = scratch({ a: 'old' });
    await expect(environment.write(at('a'), Buffer.from('new'), AbortSignal.abort())).rejects.toThrow(/abort/);
    expect([read('a'), readdirSync(root)]).toEqual(['old', ['a']]);
  });

  test('writes through a link inside the root, and the link stays', async () => {
    const { call, at, read } = scratch({ real: 'old' });
    symlinkSync('real', at('link'));
    await call('write_file', { path: 'link', content: 'new' });
    expect([read('real'), lstatSync(at('link')).isSymbolicLink()]).toEqual(['new', true]);
  });

  test.each(['.', 'folder', 'folder/a/b'])('a write to %s is a certain failure, not an unknown', async (path) => {
    expect((await scratch({ 'folder/a': '' }).call('write_file', { path, content: '' })).outcome).toBe('failed');
  });

  test('a read later in the step sees the write', async () => {
    const { environment } = scratch();
    const { agent } = agentMaking([
      { tool: 'write_file', args: { path: 'a', content: 'new' } },
      { tool: 'read_file', args: { path: 'a' } },
    ]);
    const { calls } = await agent.run('Go.', { bindings: { environment, policy: () => 'allow' } });
    expect(calls[1]?.value).toBe('1\tnew');
  });
});

describe('edit_file', () => {
  test.each([
    ['LF', 'a\nb\nc\n', 'a\nB\nB2\nc\n'],
    ['CRLF', 'a\r\nb\r\nc\r\n', 'a\r\nB\r\nB2\r\nc\r\n'],
    ['CR', 'a\rb\rc', 'a\rB\rB2\rc'],
    ['a BOM', '\uFEFFa\r\nb\r\n', '\uFEFFa\r\nB\r\nB2\r\n'],
    ['mixed line ends', 'z\na\r\nb\nc\r\n', 'z\na\r\nB\r\nB2\nc\r\n'],
  ])('keeps %s, and the mode', async (_, before, after) => {
    const { call, read, at } = scratch({ file: before });
    chmodSync(at('file'), 0o751);
    await call('edit_file', { path: 'file', old_text: 'a\nb', new_text: 'a\nB\nB2' });
    expect([read('file'), statSync(at('file')).mode & 0o777]).toEqual([after, 0o751]);
  });

  test('gives what a plain replacement gives, whatever the line ends', () => {
    const text = (minLength: number, maxLength: number) =>
      fc.string({ unit: fc.constantFrom('a', '$&', '\n', '😀'), minLength, maxLength });
    const property = fc.property(
      text(0, 9),
      text(1, 3),
      text(0, 9),
      text(0, 4),
      (before, old_text, after, new_text) => {
        const file = `${before}${old_text}${after}\n`;
        for (const end of ['\n', '\r\n', '\r']) {
          const { edited } = replaceText(file.replaceAll('\n', end), { old_text, new_text, replace_all: true }, 1e6);
          expect(edited).toBe(file.split(old_text).join(new_text).replaceAll('\n', end));
        }
      },
    );
    fc.assert(property, { seed: 5, numRuns: 1000 });
  });

  test.each([
    ['absent', 'a\n', { old_text: 'b' }, 'is not in the file'],
    ['there with other spaces', 'z\r\n\ta \r\nb', { old_text: '  a\nb' }, 'line 2 differs only in spaces'],
    [
      'nearly there at every place',
      'a'.repeat(2e6),
      { old_text: `${'a'.repeat(2e5)}b${'a'.repeat(2e5)}` },
      'is not in',
    ],
    ['there twice', 'x\ny\nx\n', { old_text: 'x' }, 'more than once, first at lines 1 and 3'],
    ['there twice, overlapping', 'aaa', { old_text: 'aa' }, 'more than once'],
    ['half a character', '😀', { old_text: '\ud83d' }, /surrogate|not in the file/],
    ['in Latin-1', Buffer.from('café x', 'latin1'), { old_text: 'x' }, 'not UTF-8'],
    ['in UTF-16', Buffer.from('x', 'utf16le'), { old_text: 'x' }, 'not UTF-8'],
    [
      'to grow without bound',
      'x'.repeat(1e5),
      { old_text: 'x', new_text: 'y'.repeat(1e5), replace_all: true },
      '64 MiB',
    ],
  ])('text that is %s is refused and the file stays', async (_, content, args, cause) => {
    const { call, at } = scratch({ file: content });
    const { outcome, text } = await call('edit_file', { path: 'file', new_text: '!', ...args });
    expect([outcome, readFileSync(at('file')).equals(Buffer.from(content))]).toEqual(['failed', true]);
    expect(text).toMatch(cause);
  });

  test('edits of one file by concurrent Runs all survive', async () => {
    const letters = [...'abcdefgh'];
    const { root, read } = scratch({ file: letters.join('') });
    await Promise.all(
      letters.map((old_text) =>
        callIn(localEnvironment({ root }), 'edit_file', { path: 'file', old_text, new_text: old_text.toUpperCase() }),
      ),
    );
    expect(read('file')).toBe('ABCDEFGH');
  });

  test('a stalled remote environment does not hold up the same path in another', async () => {
    const remote = { ...scratch().environment, disk: undefined };
    let release: (() => void) | undefined;
    const write = () =>
      new Promise<void>((resolve) => {
        release = resolve;
      });
    const stalled = callIn({ ...remote, write }, 'write_file', { path: 'a', content: '' });
    await expect.poll(() => release, { timeout: 30_000 }).toBeDefined();
    expect((await callIn(remote, 'write_file', { path: 'a', content: '' })).outcome).toBe('ok');
    release?.();
    await stalled;
  });

  test('a lost connection is a failure during the read, and unknown during the write', async () => {
    const { environment } = scratch({ file: 'a' });
    const lost = () => Promise.reject(new Error('socket hang up'));
    const read = () => ({ [Symbol.asyncIterator]: () => ({ next: lost }) });
    const args = { path: 'file', old_text: 'a', new_text: 'b' };
    expect((await callIn({ ...environment, read }, 'edit_file', args)).outcome).toBe('failed');
    expect((await callIn({ ...environment, write: lost }, 'edit_file', args)).outcome).toBe('unknown');
  });
});

test('delete_file removes a file or an empty folder, and nothing more', async () => {
  const { call, at, root } = scratch({ 'folder/a': '' });
  const remove = async (path: string) => (await call('delete_file', { path })).text;
  expect(await remove('folder')).toBe('folder is a folder that is not empty.');
  expect(await remove('folder/a')).toBe('Deleted folder/a.');
  expect(await remove('folder/a')).toBe('folder/a does not exist.');
  expect(await remove('folder')).toBe('Deleted folder.');
  expect(await remove('.')).toContain('root');
  expect([existsSync(at('folder')), existsSync(root)]).toEqual([false, true]);
});
