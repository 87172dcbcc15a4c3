import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import JSZip from 'jszip';
import { expect, test } from 'vitest';
import { docxToMarkdown } from '../../../tools/documents/docx/docx.ts';

const OOXML = 'http://schemas.openxmlformats.org';
const NAMESPACES = Object.entries({
  w: `${OOXML}/wordprocessingml/2006/main`,
  m: `${OOXML}/officeDocument/2006/math`,
  a: `${OOXML}/drawingml/2006/main`,
  wp: `${OOXML}/drawingml/2006/wordprocessingDrawing`,
  mc: `${OOXML}/markup-compatibility/2006`,
  v: 'urn:schemas-microsoft-com:vml',
  o: 'urn:schemas-microsoft-com:office:office',
}).map(([prefix, uri]) => `xmlns:${prefix}="${uri}"`);

const part = (name: string, xml: string) =>
  `\uFEFF<?xml version="1.0"?><w:${name} ${NAMESPACES.join(' ')}>${xml}</w:${name}>`;
const r = (text: string) => `<w:r><w:t xml:space="preserve">${text}</w:t></w:r>`;
const p = (...runs: string[]) => `<w:p>${runs.join('')}</w:p>`;
const cell = (text: string) => `<w:tc>${p(r(text))}</w:tc>`;

async function read(body: string, others: Record<string, string> = {}) {
  const zip = new JSZip().file('word/document.xml', part('document', `<w:body>${body}</w:body>`));
  for (const [name, xml] of Object.entries(others)) zip.file(`word/${name}.xml`, xml);
  return docxToMarkdown(await zip.generateAsync({ type: 'nodebuffer' }));
}

test('equations are TeX, in the text, in a table and in a footnote', async () => {
  // Pandoc made this file from equations.md.
  const text = await docxToMarkdown(readFileSync(join(import.meta.dirname, 'samples/equations.docx')));
  expect(text).toContain('The rate is $\\frac{a+1}{2}$.');
  expect(text.match(/\$.*?\$/g)?.slice(1)).toEqual([
    '$x_{i}^{2}+\\sqrt[3]{y}−\\sqrt{z}$',
    '$∑_{i=1}^{n}{i}$',
    '$[\\begin{matrix}1 & 2 \\\\ 3 & 4\\end{matrix}]$',
    '$\\hat{p}({n \\atop k})$',
    '$2^{6}$',
    '$e^{x}$',
  ]);
});

const chart = `<w:drawing><wp:inline><wp:docPr descr="Sales"/><a:graphic><a:graphicData uri="${OOXML}/drawingml/2006/chart"/></a:graphic></wp:inline></w:drawing>`;
const box = `<w:txbxContent>${p(r('Boxed'))}</w:txbxContent>`;

test.each([
  ['a chart', p(`<w:r>${chart}</w:r>`), '[Chart, not shown: Sales]'],
  [
    'a chart with no fallback',
    p(`<w:r><mc:AlternateContent><mc:Choice>${chart}</mc:Choice></mc:AlternateContent></w:r>`),
    '[Chart, not shown: Sales]',
  ],
  [
    'text in a shape',
    p(
      `<w:r><mc:AlternateContent><mc:Choice><w:drawing>${box}</w:drawing></mc:Choice><mc:Fallback><w:pict><v:oval><v:textbox>${box}</v:textbox></v:oval></w:pict></mc:Fallback></mc:AlternateContent></w:r>`,
    ),
    'Boxed',
  ],
  [
    'a spreadsheet',
    p('<w:r><w:object><o:OLEObject ProgID="Excel.Sheet.12"/></w:object></w:r>'),
    '[Embedded object, not shown: Excel.Sheet.12]',
  ],
  ['another document', '<w:altChunk/>', '[Embedded document, not shown]'],
  ['a field', p(r('Due '), `<w:fldSimple w:instr="DATE">${r('1 May')}</w:fldSimple>`), 'Due 1 May'],
  ['text from right to left', p(`<w:dir w:val="rtl">${r('שלום')}</w:dir>`), 'שלום'],
  ['a reading', p(`<w:r><w:ruby><w:rt>${r('ひ')}</w:rt><w:rubyBase>${r('日')}</w:rubyBase></w:ruby></w:r>`), '日(ひ)'],
  ['breaks', p(r('1'), '<w:r><w:br w:type="page"/></w:r>', r('2'), '<w:r><w:cr/></w:r>', r('3')), '1 2  \n3'],
  [
    'a row that starts in the second column',
    `<w:tbl><w:tr>${cell('Debit')}${cell('Credit')}</w:tr><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>${cell('5')}</w:tr></w:tbl>`,
    '| Debit | Credit |\n| --- | --- |\n|  | 5 |',
  ],
  [
    'tracked changes',
    p(`<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>${r('60')}</w:ins>`),
    '[The document has tracked changes. It is shown as if they were all accepted.]\n\n60',
  ],
  [
    'an element of no known kind',
    p(r('a'), '<w:novel/><w:permStart/>'),
    '[Something is left out. An unrecognised element was ignored: w:novel]\n\na',
  ],
])('a DOCX with %s', async (_, body, text) => {
  expect(await read(body)).toBe(text);
});

test('headers, watermarks, footers and comments are kept', async () => {
  const watermark = '<w:r><w:pict><v:shape><v:textpath string="DRAFT"/></v:shape></w:pict></w:r>';
  const text = await read(p(r('Body'), '<w:r><w:commentReference w:id="0"/></w:r>'), {
    header1: part('hdr', p(watermark)),
    footer1: part('ftr', p(r('Prices')) + p(r('in EUR'))),
    comments: part('comments', `<w:comment w:id="0">${p(r('Too low'))}</w:comment>`),
  });
  expect(text).toMatch(/^\[Page header: .*DRAFT\]\n\n\[Page footer: Prices in EUR\]\n\nBody.*Too low/s);
});

test('numbers that Word works out come with a warning', async () => {
  const numbering = part(
    'numbering',
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="7"/><w:numFmt w:val="decimal"/></w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
  );
  const item = p('<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>', r('Term'));
  expect(await read(item, { numbering })).toMatch(/^\[.*numbers may differ.*\]\n\n1\. Term$/);
});

const formatted = (text: string, properties: string) => r(text).replace('<w:t', `<w:rPr>${properties}</w:rPr><w:t`);
const font = (name: string) => `<w:rFonts w:ascii="${name}" w:hAnsi="${name}"/>`;
const STYLES = part(
  'styles',
  `<w:style w:type="character" w:styleId="Greek"><w:rPr>${font('Symbol')}</w:rPr></w:style>
  <w:style w:type="character" w:styleId="Unit"><w:basedOn w:val="Greek"/></w:style>
  <w:style w:type="paragraph" w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>`,
);
const dropDown = (result: string) =>
  `<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList>${result}<w:listEntry w:val="Basic"/><w:listEntry w:val="Premium"/></w:ddList></w:ffData></w:fldChar></w:r><w:r><w:instrText> FORMDROPDOWN </w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>`;

test.each([
  ['a letter in the Symbol font', p(r('5 '), formatted('m', font('Symbol')), r('g')), '5 μg'],
  ['a private character in it', p(formatted('\uF0B3 5 \uF06D', font('Symbol')), r('g')), '≥ 5 μg'],
  ['that font in a style', p(formatted('m', '<w:rStyle w:val="Unit"/>'), r('g')), 'μg'],
  ['a tick', p(formatted('ü', font('Wingdings'))), '✓'],
  ['a sign of another such font', p(formatted('a', font('Marlett'))), '[Symbol, not shown: Marlett]'],
  ['a private character with no font', p(r('\uF06Dg')), '[Symbol, not shown]g'],
  ['a drop-down list', p(dropDown('<w:result w:val="1"/>'), r(' '), dropDown('')), '[Premium] [Basic]'],
  ['text that is struck out', p(formatted('1', '<w:strike/>'), r(' '), formatted('2', '<w:dstrike/>')), '~~1~~ ~~2~~'],
  [
    'hidden text',
    p(r('Pay '), formatted('3', '<w:vanish/>'), formatted('00', '<w:vanish/>')),
    'Pay [Hidden text: 300]',
  ],
  [
    "text that its paragraph's style hides",
    p('<w:pPr><w:pStyle w:val="Secret"/></w:pPr>', r('1'), formatted('2', '<w:vanish w:val="0"/>')),
    '[Hidden text: 1]2',
  ],
])('%s reads as Word shows it', async (_, body, text) => {
  expect(await read(body, { styles: STYLES })).toBe(text);
});

test.each([
  ['', 'the file is empty'],
  [`d0cf11e0a1b11ae1${'00'.repeat(600)}`, 'protected by a password'],
  [Buffer.from('%PDF-1.4').toString('hex'), 'of the type application/pdf'],
  ['504b030414', 'cut short'],
])('a file that is no archive is refused with the cause: %#', async (hex, cause) => {
  await expect(docxToMarkdown(Buffer.from(hex, 'hex'))).rejects.toThrow(cause);
});
