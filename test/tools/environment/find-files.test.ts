import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { scratch } from './scratch.ts';

const PROJECT = {
  '.git/config': 'needle',
  '.gitignore': '\uFEFF*.log\r\nbuild/\r\n/top.txt\r\n',
  'README.MD': 'Needle',
  'a.log': 'needle',
  'build/out.js': 'needle',
  'top.txt': 'needle',
  'src/.gitignore': '!keep.log\n',
  'src/a.ts': 'one\nneedle()\n',
  'src/deep/b.ts': 'needle',
  'src/drop.log': 'needle',
  'src/keep.log': 'needle',
  'src/top.txt': 'hay',
};

describe('list_files', () => {
  test.each([
    [{}, '.gitignore README.MD src/ src/.gitignore src/a.ts src/deep/ src/deep/b.ts src/keep.log src/top.txt'],
    [{ depth: 1, include_ignored: true }, '.git/ .gitignore README.MD a.log build/ src/ top.txt'],
    [{ glob: '*.ts' }, 'src/a.ts src/deep/b.ts'],
    [{ glob: '*.md' }, 'README.MD'],
    [{ glob: 'src/*.{ts,log}' }, 'src/a.ts src/keep.log'],
    [{ glob: './src/*.ts' }, 'src/a.ts'],
    [{ path: 'src', glob: '*.log' }, 'src/keep.log'],
    [{ path: 'src', glob: 'deep/**/*.ts' }, 'src/deep/b.ts'],
    [{ path: 'src', glob: 'src/*.ts' }, 'src/a.ts'],
    [{ path: 'src', glob: './src/*.ts' }, 'src/a.ts'],
    [{ path: 'src', glob: './*.ts' }, 'src/a.ts'],
    [{ path: 'build' }, 'build/out.js'],
    [{ path: 'a.log' }, 'a.log'],
  ])('%j', async (args, expected) => {
    expect((await scratch(PROJECT).call('list_files', args)).text.split('\n')).toEqual(expected.split(' '));
  });

  test('a glob may be absolute, as a path may', async () => {
    const { call, root } = scratch(PROJECT);
    expect((await call('list_files', { glob: `${root}/src/*.ts` })).text).toBe('src/a.ts');
    expect((await call('list_files', { path: 'src', glob: `${root}/*.ts` })).text).toBe('[Nothing was found.]');
  });

  test('says when there are more, and only then', async () => {
    const { call } = scratch({ a: '', b: '' });
    expect((await call('list_files', { limit: 1 })).text).toBe('a\n[There are more than these 1. Narrow it down.]');
    expect((await call('list_files', { limit: 2 })).text).toBe('a\nb');
  });

  test('a name cannot pass for two entries, and odd names are listed', async () => {
    expect((await scratch({ 'a\nb': '', '...': '', '.gitignore': 'x' }).call('list_files', {})).text).toBe(
      '...\n.gitignore\n"a\\nb"',
    );
  });

  test('a missing folder is a failure, not an empty list', async () => {
    expect(await scratch().call('list_files', { path: 'nope' })).toMatchObject({
      outcome: 'failed',
      text: 'nope does not exist.',
    });
  });
});

describe('search_files', () => {
  test.each([
    [{ pattern: 'needle' }, 'src/a.ts:2:needle() src/deep/b.ts:1:needle src/keep.log:1:needle'],
    [{ pattern: 'NEEDLE$', ignore_case: true, glob: '*.{md,ts}' }, 'README.MD:1:Needle src/deep/b.ts:1:needle'],
    [{ pattern: 'needle()', literal: true }, 'src/a.ts:2:needle()'],
    [{ pattern: '^\\p{Lu}' }, 'README.MD:1:Needle'],
    [{ pattern: 'one(?!\\s)' }, 'src/a.ts:1:one'],
    [{ pattern: 'needle', path: 'a.log' }, 'a.log:1:needle'],
  ])('%j', async (args, expected) => {
    expect((await scratch(PROJECT).call('search_files', args)).text.split('\n')).toEqual(expected.split(' '));
  });

  test.each(['a\nb\na\n', '\uFEFFa\r\nb\r\na\r\n', 'a\rb\ra'])('anchors and line numbers hold in %j', async (file) => {
    expect((await scratch({ file }).call('search_files', { pattern: '^a$' })).text).toBe('file:1:a\nfile:3:a');
  });

  test('a long line is shown around its match', async () => {
    const { text } = await scratch({ file: `${'x'.repeat(1e6)}needle${'y'.repeat(1e6)}` }).call('search_files', {
      pattern: 'needle',
    });
    expect(text).toMatch(/^file:1:…x{100}needley{194}…$/);
  });

  test('names the files that may hide a match, and passes over a FIFO', async () => {
    const { call, at } = scratch({ latin: Buffer.from('café', 'latin1'), wide: Buffer.from('café', 'utf16le') });
    execFileSync('mkfifo', [at('fifo')]);
    expect((await call('search_files', { pattern: 'café' })).text).toMatch(
      /^\[Nothing was found.\]\n\[Not fully read.*: latin, wide.\]$/,
    );
  });

  test('a result that would be cut ends with its own note instead', async () => {
    const { text } = await scratch({ file: `${'x'.repeat(200)}\n`.repeat(1000) }).call('search_files', {
      pattern: 'x',
      limit: 1000,
    });
    expect(text).toMatch(/x\n\[There are more than these 3\d\d. Narrow it down.\]$/);
  });

  test('an invalid pattern is explained', async () => {
    expect(await scratch({ a: '' }).call('search_files', { pattern: '(' })).toMatchObject({
      outcome: 'failed',
      text: expect.stringContaining('Unterminated group'),
    });
  });
});

describe('a pattern that never finishes', () => {
  const files = { ['a'.repeat(200)]: `${'a'.repeat(200)}!` };

  test('is stopped, and other searches go on meanwhile', async () => {
    const { call } = scratch(files);
    const stuck = [call('search_files', { pattern: '(a+)+$' }), call('list_files', { glob: `${'*a'.repeat(20)}*b` })];
    expect((await call('search_files', { pattern: '!' })).outcome).toBe('ok');
    for (const { outcome, text } of await Promise.all(stuck)) {
      expect([outcome, text]).toEqual(['failed', expect.stringContaining('stopped after 3 s on one file')]);
    }
  });

  test('is ended by an abort, which frees its thread for those that wait', async () => {
    const { environment, root } = scratch(files);
    const stop = new AbortController();
    const search = (pattern: string, signal: AbortSignal) =>
      environment.search({ path: root, pattern, limit: 1 }, signal);
    const stuck = Promise.allSettled(Array.from({ length: 5 }, () => search('(a+)+$', stop.signal)));
    const waiting = search('!', new AbortController().signal);
    stop.abort('enough');
    expect(await stuck).toEqual(Array(5).fill({ status: 'rejected', reason: 'enough' }));
    expect((await waiting).items).toHaveLength(1);
  });
});
