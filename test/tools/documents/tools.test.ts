import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type Bindings, createAgent } from 'runchart';
import { type DocumentToolsOptions, documentTools, localConverter } from 'runchart/documents';
import { localEnvironment } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { afterAll, expect, test, vi } from 'vitest';

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'runchart-')));
const root = join(folder, 'root');
mkdirSync(root);
afterAll(() => rmSync(folder, { recursive: true }));

async function read(args: object, bindings: Bindings = {}, options?: DocumentToolsOptions) {
  const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'read_document', args }] } : 'done'));
  const { calls } = await createAgent({ model, capabilities: [documentTools(options)] }).run('go', {
    bindings: { environment: localEnvironment({ root }), documentConverter: localConverter(), ...bindings },
  });
  return { outcome: calls[0]?.outcome, seen: model.requests[1]?.results[0]?.value as string };
}

test('reads a file whatever the case of its extension, and the policy sees its canonical path', async () => {
  copyFileSync(join(import.meta.dirname, 'samples/report.pdf'), join(root, 'REPORT.PDF'));
  const policy = vi.fn((_: unknown) => 'allow' as const);
  expect((await read({ path: './REPORT.PDF' }, { policy })).seen).toContain('Sales in Zürich rose.');
  expect(policy.mock.calls[0]?.[0]).toMatchObject({
    toolId: 'documents/read_document',
    effects: ['read'],
    resources: [join(root, 'REPORT.PDF')],
  });
});

test('a long text is read in pieces that fit a result and add up to the whole', async () => {
  const whole = 'a😀検'.repeat(20_000);
  writeFileSync(join(root, 'long.txt'), whole);
  const pieces: string[] = [];
  for (let offset = 0; !Number.isNaN(offset); ) {
    const [piece = '', note = ''] = (await read({ path: 'long.txt', offset })).seen.split('\n\n');
    pieces.push(piece);
    offset = Number(/offset (\d+)/.exec(note)?.[1]);
  }
  expect([pieces.length, pieces.join('') === whole]).toEqual([3, true]);
  expect((await read({ path: 'long.txt', offset: whole.length })).seen).toMatch(/must be below 80000/);
});

test('a Run converts a long document once, and again when the file has changed', async () => {
  const write = (letter: string) => writeFileSync(join(root, 'draft.txt'), letter.repeat(300_000));
  const model = functionModel(({ step }) => {
    if (step === 2) write('b');
    return step < 4
      ? { calls: [{ tool: 'read_document', args: { path: 'draft.txt', offset: step * 60_000 } }] }
      : 'done';
  });
  const convert = vi.fn(localConverter().convert);
  write('a');
  const { calls } = await createAgent({ model, capabilities: [documentTools()] }).run('go', {
    bindings: { environment: localEnvironment({ root }), documentConverter: { convert } },
  });
  expect([calls.map(({ value }) => String(value)[0]).join(''), convert.mock.calls.length]).toEqual(['aabb', 2]);
});

test('a file outside the root is denied, and one past the limit is refused', async () => {
  writeFileSync(join(folder, 'outside.txt'), 'outside');
  writeFileSync(join(root, 'eleven.txt'), 'x'.repeat(11));
  expect((await read({ path: '../outside.txt' })).outcome).toBe('denied');
  expect(await read({ path: 'eleven.txt' }, {}, { maxBytes: 10 })).toEqual({
    outcome: 'failed',
    seen: 'The file is over the limit of 10 bytes.',
  });
});

test('a link that is swapped in after the check is not followed', async () => {
  writeFileSync(join(root, 'public.txt'), 'public');
  writeFileSync(join(root, 'private.txt'), 'private');
  function policy() {
    rmSync(join(root, 'public.txt'));
    symlinkSync('private.txt', join(root, 'public.txt'));
    return 'allow' as const;
  }
  expect(await read({ path: 'public.txt' }, { policy })).toEqual({
    outcome: 'failed',
    seen: 'public.txt now leads through a symbolic link. Try again.',
  });
});

test("the host's converter gets the bytes and the type", async () => {
  writeFileSync(join(root, 'old.doc'), 'abc');
  const convert = async ({ data, mediaType }: { data: Uint8Array; mediaType: string }) => ({
    text: `${data.length} of ${mediaType}`,
  });
  expect((await read({ path: 'old.doc' }, { documentConverter: { convert } })).seen).toBe('3 of application/msword');
});

test.each(['environment', 'documentConverter'])('a Run without bindings.%s is refused', async (name) => {
  await expect(read({ path: 'a' }, { [name]: undefined })).rejects.toMatchObject({
    code: 'invalid_bindings',
    message: expect.stringContaining(name),
  });
});

test.each([
  ['feed.xml', Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>', 'latin1'), '<a>é</a>'],
  ['feed.rss', Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>', 'latin1'), '<a>é</a>'],
  ['stock.tsv', 'é\t1', 'é\t1'],
  ['app.yaml', 'é: 1', 'é: 1'],
  ['LICENSE', 'BM is how a bitmap starts.', 'BM is how a bitmap starts.'],
  ['wide.log', Buffer.from('\uFEFFstarted é', 'utf16le'), 'started é'],
  ['attachment', readFileSync(join(import.meta.dirname, 'samples/report.pdf')), 'Sales in Zürich rose.'],
  ['letter', readFileSync(join(import.meta.dirname, 'samples/report.docx')), '# Quarterly report'],
])('%s is read', async (path, content, text) => {
  writeFileSync(join(root, path), content);
  expect(await read({ path })).toEqual({ outcome: 'ok', seen: expect.stringContaining(text) });
});

test.each([
  ['windows-1252', Buffer.from('Caf\xe9;5 \x80', 'latin1'), 'Café;5 €'],
  ['shift_jis', Buffer.from('93fa967b2c31', 'hex'), '日本,1'],
  ['utf-16le', Buffer.from('a,1', 'utf16le'), 'a,1'],
])('a CSV in %s is refused with the remedy, and read once that is named', async (encoding, content, seen) => {
  writeFileSync(join(root, 'legacy.csv'), content);
  expect(await read({ path: 'legacy.csv' })).toEqual({ outcome: 'failed', seen: expect.stringContaining(encoding) });
  expect(await read({ path: 'legacy.csv', encoding })).toEqual({ outcome: 'ok', seen });
});

test.each([
  ['euc-kr', Buffer.from('8c63b9e6b0a2c7cf', 'hex'), '똠방각하'],
  ['windows-949', Buffer.from('8c63b9e6b0a2c7cf', 'hex'), '똠방각하'],
  ['cp949', Buffer.from('8c63b9e6b0a2c7cf', 'hex'), '똠방각하'],
  ['big5-hkscs', Buffer.from('b260a4f496f59df2', 'hex'), '深水埗𨋢'],
  ['gbk', Buffer.from('c1f58139ee3995328236', 'hex'), '刘㐀𠀀'],
  ['cp850', Buffer.from('4d816c6c6572', 'hex'), 'Müller'],
  ['iso-2022-jp', Buffer.from('1b2442467c4b5c386c1b2842', 'hex'), '日本語'],
  ['iso-8859-16', Buffer.from('427563757265ba7469', 'hex'), 'București'],
  ['gb2312', Buffer.from('cdf5fe9f', 'hex'), '王䶮'],
])('%s is read as a browser or Windows reads it', async (encoding, content, seen) => {
  writeFileSync(join(root, 'legacy.csv'), content);
  expect(await read({ path: 'legacy.csv', encoding })).toEqual({ outcome: 'ok', seen });
});

test('an archive is refused by its type, and an encoding that does not exist by its name', async () => {
  writeFileSync(join(root, 'logs.gz'), gzipSync('text'));
  expect((await read({ path: 'logs.gz' })).seen).toContain('application/gzip cannot be read');
  expect((await read({ path: 'logs.gz', encoding: 'ansi' })).seen).toContain('no known encoding');
});
