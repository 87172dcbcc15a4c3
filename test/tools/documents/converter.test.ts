import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { constants, deflateRawSync } from 'node:zlib';
import { ToolError } from 'runchart';
import { localConverter } from 'runchart/documents';
import { describe, expect, test } from 'vitest';
import { htmlToMarkdown } from '../../../tools/documents/markdown.ts';

const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
const sample = (name: string) => readFileSync(join(import.meta.dirname, 'samples', name));
const convert = (data: Uint8Array, mediaType: string) => localConverter().convert({ data, mediaType });

describe.concurrent('formats', () => {
  test('a PDF is its pages, and one with no text says so', async () => {
    expect((await convert(sample('report.pdf'), 'application/pdf')).text).toBe(
      '[Page 1]\nQuarterly report\nSales in Zürich rose.\n\n[Page 2]\n[This page has no text. It may be a scanned image.]\n\n[Page 3]\nThe last page.',
    );
  });

  test('a DOCX keeps its headings, emphasis, lists and tables, and names its images', async () => {
    const { text } = await convert(sample('report.docx'), DOCX);
    expect(text).toMatch(/^# Quarterly report\n\nSales in Zürich \*\*rose\*\*\.\n\n- +First point\n/);
    expect(text).toMatch(/\| Region \| Units \|\n\| --- \| --- \|\n\| North \| 120 \|\n\n\[Image: A chart\]$/);
  });

  test('HTML is decoded by its meta tag', async () => {
    const page = Buffer.from('<meta charset="windows-1252"><title>Caf\xe9</title><p>5 \x80</p>', 'latin1');
    expect(await convert(page, 'Text/HTML')).toEqual({ title: 'Café', text: '5 €' });
  });

  test.each([
    ['UTF-8', Buffer.from('Grüße'), 'text/plain'],
    ['UTF-8 with a BOM', Buffer.from('\ufeffGrüße'), 'application/ld+json'],
    ['UTF-16 with a BOM', Buffer.from('\ufeffGrüße', 'utf16le'), 'text/csv'],
    ['a named charset', Buffer.from('Grüße', 'latin1'), 'text/plain; Charset="ISO-8859-1"'],
    ['a charset that does not exist', Buffer.from('Grüße'), 'text/plain; charset=nonsense'],
  ])('text in %s is the same text', async (_, data, mediaType) => {
    expect(await convert(data, mediaType)).toEqual({ text: 'Grüße' });
  });

  test.each([
    ['application/pdf', /cannot be read as PDF/],
    [DOCX, /cannot be read as DOCX/],
    ['application/zip', /type application\/zip cannot be read/],
  ])('bytes that are no %s are an error for the model', async (mediaType, message) => {
    const error = await convert(Buffer.from('nonsense'), mediaType).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ToolError);
    expect(error.message).toMatch(message);
  });
});

describe('limits', () => {
  const page = { data: Buffer.from('<p>text</p>'), mediaType: 'text/html' };

  test('a conversion is stopped at its time limit, and frees its place for the next', async () => {
    const converter = localConverter({ timeoutMs: 1 });
    await Promise.all(
      Array.from({ length: availableParallelism() + 1 }, () =>
        expect(converter.convert(page)).rejects.toThrow(/limit of 1 ms/),
      ),
    );
  });

  test('an abort stops it', async () => {
    const controller = new AbortController();
    const converting = localConverter().convert(page, { signal: controller.signal });
    controller.abort(new Error('Not wanted'));
    await expect(converting).rejects.toThrow('Not wanted');
  });

  test('a small PDF that inflates past the memory limit is refused', async () => {
    // A fully flushed block stands alone, so it can be repeated after the two bytes of a zlib header.
    const block = deflateRawSync(Buffer.alloc(2 ** 20, ' '), { finishFlush: constants.Z_FULL_FLUSH });
    const stream = Buffer.concat([Buffer.from([0x78, 0x9c]), ...Array(256).fill(block), deflateRawSync('')]);
    const head = `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R>>endobj
4 0 obj<</Filter/FlateDecode/Length ${stream.length}>>stream\n`;
    const data = Buffer.concat([Buffer.from(head), stream, Buffer.from('\nendstream endobj\ntrailer<</Root 1 0 R>>')]);
    const converting = localConverter({ maxMemoryBytes: 2 ** 28 }).convert({ data, mediaType: 'application/pdf' });
    await expect(converting).rejects.toThrow(/limit of 268435456 bytes of memory/);
  });
});

test.each([
  [
    'what a reader does not see',
    '<style>a{}</style><script>x()</script><svg><title>Icon</title></svg><p>Seen</p>',
    'Seen',
  ],
  ['a relative link', '<a href="../b (1)?q=1">B</a>', '[B](https://site.test/b%20\\(1\\)?q=1)'],
  ['a base', '<base href="/docs/"><img src="a.png" alt="A">', '![A](https://site.test/docs/a.png)'],
  [
    'script and inline data',
    '<a href=" JavaScript:x()">Go</a> <img src="data:image/png;base64,AA" alt="Dot">',
    'Go [Image: Dot]',
  ],
  ['code', '<pre><code class="language-js">a * b\r\nc</code></pre>', '```js\na * b\nc\n```'],
  ['code with no code element', '<pre>a_b * c\n  d</pre>', '```\na_b * c\n  d\n```'],
  ['a table', '<table><tr><th>Key</th></tr><tr><td>a|b</td></tr></table>', '| Key |\n| --- |\n| a\\|b |'],
  [
    'a table with a list',
    '<table><tr><th>Key</th></tr><tr><td><ul><li>a</li></ul><script>x()</script></td></tr></table>',
    '| Key |\n| --- |\n| -   a |',
  ],
  [
    'a caption, an empty cell and merged ones',
    '<table><caption>Fees</caption><tr><td></td><th colspan=2>Q</th></tr><tr><td rowspan=9>N</td><td>1</td><td>2</td></tr><tr><td> </td><td>4</td></tr></table>',
    'Fees\n\n|  | Q |  |\n| --- | --- | --- |\n| N | 1 | 2 |\n| N |  | 4 |',
  ],
  [
    'a row with nothing in it',
    '<table><tr><td rowspan=2>A</td></tr><tr></tr><tr><td>B</td></tr></table>',
    '| A |\n| --- |\n| A |\n| B |',
  ],
  ['nested lists', '<ol start=9><li>a<ol><li>b</li></ol></li><li>c</li></ol>', '9. a\n   1. b\n10. c'],
  ['a table that lays out a page', '<table><tr><td><h1>Head</h1></td><td>Body</td></tr></table>', '# Head\n\nBody'],
])('HTML with %s', (_, html, text) => {
  expect(htmlToMarkdown(html, 'https://site.test/a/page')).toEqual({ text });
});
