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

  test('HTML that names no encoding and is not UTF-8 is refused, and a wrong name is pointed out', async () => {
    const page = Buffer.from('<p>Caf\xe9 noir</p>', 'latin1');
    await expect(convert(page, 'text/html')).rejects.toThrow(/not UTF-8 text/);
    expect((await convert(page, 'text/html; charset=utf-8')).text).toMatch(/^\[.*not UTF-8.*\]\n\nCaf\uFFFD noir$/);
  });

  test('XML is decoded by its declaration, and other text not by a tag that it quotes', async () => {
    const xml = '<?xml version="1.0" encoding="ISO-8859-1"?><a>Grüße</a>';
    expect(await convert(Buffer.from(xml, 'latin1'), 'application/rss+xml')).toEqual({ text: xml });
    const text = 'Write <meta charset="iso-8859-1"> for Grüße.';
    expect(await convert(Buffer.from(text), 'text/markdown')).toEqual({ text });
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
  ['code after an empty span', '<pre><span></span><code>if a:\n  b\n</code></pre>', '```\nif a:\n  b\n```'],
  ['code in several elements', '<pre><code>a\n</code><code>b</code><button>Copy</button></pre>', '```\na\nb\n```'],
  [
    'code with line breaks',
    '<pre class="language-sh"><code><span>a<br></span><span>b</span></code></pre>',
    '```sh\na\nb\n```',
  ],
  [
    'code with a div for each line',
    '<pre><div>a</div><div>b<br></div><div></div><div>c</div>\n<div>d</div></pre>',
    '```\na\nb\n\nc\nd\n```',
  ],
  [
    'code in two languages',
    '<pre><code class="language-js">a</code><code class="language-ts">b</code></pre>',
    '```js\na\nb\n```',
  ],
  ['code with a comment node', '<pre>a<!-- b -->c</pre>', '```\nac\n```'],
  ['code with a fence in it', '<pre><code>```\na</code></pre>', '````\n```\na\n````'],
  ['raised and lowered text', '10<sup>6</sup> t of CO<sub>2</sub>', '10<sup>6</sup> t of CO<sub>2</sub>'],
  ['a formula', '<math alttext="\\frac{1}{2}"><mfrac><mn>1</mn><mn>2</mn></mfrac></math>', '$\\frac{1}{2}$'],
  ['an annotated formula', '<math><mn>1</mn><annotation encoding="application/x-tex">1_a</annotation></math>', '$1_a$'],
  ['a formula with no TeX', '<math><msqrt><mn>2</mn></msqrt></math>', '<math><msqrt><mn>2</mn></msqrt></math>'],
  [
    'controls',
    '<select><option>1<option>2</select><button>Yes</button><button>No</button>',
    '[x] 1\n\n[ ] 2\n\nYes No',
  ],
  ['a choice', '<select><option>Red<optgroup><option selected>Blue</select>', '[ ] Red\n\n[x] Blue'],
  ['choices', '<select multiple><option>1<option selected>2<option selected>3</select>', '[ ] 1\n\n[x] 2\n\n[x] 3'],
  ['a button in a heading', '<h3><button>Why?</button></h3>', '### Why?'],
  ['a frame', '<iframe src="/map"></iframe>', '[Embedded page](https://site.test/map)'],
  ['a video', '<video><source src="v.mp4">No support</video>', '[Video](https://site.test/a/v.mp4)'],
  ['an object', '<div><object data="/a.pdf"></object></div>', '[Embedded file](https://site.test/a.pdf)'],
  ['a chart', '<svg><text>North</text><text>12</text></svg>', '[Drawing: North; 12]'],
  ['a picture with no description', '<img src="data:,a"><img src="data:,a" alt="">', '[Image]'],
  ['a filled form', 'Sum <input value="12"><input type=hidden value=x> <input type=radio checked>', 'Sum [12] [x]'],
  ['a reading', '<ruby>日<rp>(</rp><rt>ひ</rt><rp>)</rp></ruby>', '日(ひ)'],
  ['details', '<details><summary>Fee</summary>5</details>', 'Fee\n\n5'],
  ['ticked boxes', '<p><input type=checkbox checked> Paid <input type=checkbox> Sent', '[x] Paid [ ] Sent'],
  ['numbers of its own', '<ol><li value=5>a<li><li>c</ol>', '5. a\n\n7. c'],
  ['a reversed list', '<ol reversed><li>a<li>b</ol>', '2. a\n1. b'],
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

test('a long run of blanks comes out whole, also after a tag that closes nothing', () => {
  const code = `a${' '.repeat(1000)}b${'\n'.repeat(1000)}c`;
  const block = `\`\`\`\n${code}\n\`\`\``;
  expect(htmlToMarkdown(`<pre>${code}</pre></output><pre>${code}</pre>`).text).toBe(`${block}\n\n${block}`);
});
