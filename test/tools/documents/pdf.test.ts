import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { localConverter } from 'runchart/documents';
import { expect, test } from 'vitest';
import { layOut } from '../../../tools/documents/pdf/layout.ts';

const HELVETICA = '/Subtype/Type1/BaseFont/Helvetica';

/** Reads a PDF of one page, whose font is not embedded. */
async function read(content: string, font = HELVETICA, page = '') {
  const data = Buffer.from(`%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 800 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>${page}>>endobj
4 0 obj<</Length ${content.length}>>stream\n${content}\nendstream endobj
5 0 obj<</Type/Font${font}>>endobj
trailer<</Root 1 0 R>>`);
  const { text } = await localConverter().convert({ data, mediaType: 'application/pdf' });
  return text.split('\n').slice(1);
}

const at = (x: number, line: number, text: string) => `BT /F 10 Tf ${x} ${700 - 14 * line} Td (${text}) Tj ET\n`;

const STATEMENT = [
  ['Item', 'Debit', 'Credit', 'Balance'],
  ['Rent', '900.00', '', '100.00'],
  ['Salary', '', '900.00', '1000.00'],
  ['', '5.00', '', ''],
];
const barred = (rows: string[][]) => rows.map((row) => `| ${row.join(' | ')} |`);
const cells = STATEMENT.flatMap((row, line) =>
  row.map((text, column) => ({ column, drawn: at(50 + 100 * column, line, text) })),
);
const drawn = (some: typeof cells) => some.map((cell) => cell.drawn).join('');

test.concurrent.each([
  ['row by row', drawn(cells)],
  ['column by column', drawn(cells.toSorted((a, b) => a.column - b.column))],
  ['on its side', `0 1 -1 0 800 0 cm ${drawn(cells)}`],
])('a table that is drawn %s keeps its empty cells', async (_, content) => {
  expect(await read(content)).toEqual(barred(STATEMENT));
});

test('no amount comes under the heading of another column, however the two are aligned', () => {
  const share = fc.constantFrom(0, 0.5, 1);
  const amount = fc.integer({ min: 1, max: 12 }).map((digits) => '9'.repeat(digits));
  const entries = fc.array(fc.tuple(fc.constantFrom('Debit', 'Credit'), amount), { minLength: 1 });
  const property = fc.property(share, share, entries, (headings, values, booked) => {
    const rows = [
      ['Item', 'Debit', 'Credit'],
      ...booked.map(([side, sum]) => (side === 'Debit' ? ['Entry', sum] : ['Entry', '', sum])),
    ];
    const pieces = rows.flatMap((row, line) =>
      row.flatMap((text, column) => {
        const left = 100 * column + (80 - 5 * text.length) * (line === 0 ? headings : values);
        return text ? [{ text, left, right: left + 5 * text.length, y: 14 * line, size: 10 }] : [];
      }),
    );
    const [head = [], ...body] = layOut(pieces)
      .split('\n')
      .map((line) => line.split('|').map((cell) => cell.trim()));
    for (const [line, [side, sum]] of booked.entries()) {
      // Amounts that all have one width do not show how they are aligned, and may stay between two headings.
      const widths = new Set(booked.filter(([other]) => other === side).map(([, each]) => each));
      const isTold = headings === values || (values !== 0.5 && widths.size > 1);
      expect(isTold ? [side] : [side, '']).toContain(head[body[line]?.indexOf(sum) ?? -1]);
    }
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

test.concurrent('a heading ends a table, and a raised figure stays apart', async () => {
  const rest = 'BT /F 16 Tf 50 630 Td (Notes) Tj ET BT /F 10 Tf 150 610 Td (10) Tj /F 7 Tf 11.2 4 Td (6) Tj ET';
  expect(await read(drawn(cells) + rest)).toEqual([...barred(STATEMENT), 'Notes', '10<sup>6</sup>']);
});

test.concurrent('two columns of prose are read one after the other, and a list is no table', async () => {
  const column = (name: string) => Array.from({ length: 8 }, (_, line) => `This is line ${line} of the ${name} column`);
  const content = [
    ...column('left').map((text, line) => at(50, line, text)),
    ...column('right').map((text, line) => at(300, line, text)),
    at(300, 9, '1.') + at(325, 9, 'One') + at(300, 10, '2.') + at(325, 10, 'Two'),
  ];
  expect(await read(content.join(''))).toEqual([...column('left'), ...column('right'), '1. One', '2. Two']);
});

const composite = (map: string, ordering: string) =>
  `/Subtype/Type0/BaseFont/Any/Encoding/${map}/DescendantFonts[<</Type/Font/Subtype/CIDFontType0/BaseFont/Any/CIDSystemInfo<</Registry(Adobe)/Ordering(${ordering})/Supplement 2>>/FontDescriptor<</Type/FontDescriptor/FontName/Any/Flags 6>>>>]`;

test.concurrent.each([
  ['90ms-RKSJ-H', 'Japan1', '93fa967b8cea', '日本語'],
  ['UniJIS-UCS2-V', 'Japan1', '65e5672c8a9e', '日本語'],
  ['GBK-EUC-H', 'GB1', 'd6d0cec4', '中文'],
  ['UniKS-UCS2-H', 'Korea1', 'd55cad6d', '한국'],
])('text in a font that is not embedded is read through the map %s', async (map, ordering, codes, text) => {
  expect(await read(`BT /F 10 Tf 50 700 Td <${codes}> Tj ET`, composite(map, ordering))).toEqual([text]);
});

test.concurrent('characters that a font does not name are marked', async () => {
  expect(await read('BT /F 10 Tf 50 700 Td <00010002> Tj ET', composite('Identity-H', 'Identity'))).toEqual([
    '\uFFFD\uFFFD',
    expect.stringContaining('its font does not name'),
  ]);
});

test.concurrent('what was typed into a form, and comments, follow the page', async () => {
  const annotations =
    '/Annots[<</Subtype/Widget/FT/Tx/T(sum)/V(120)/Rect[0 0 9 9]>><</Subtype/Text/Contents(Too low)/Rect[0 0 9 9]>>]';
  expect((await read(at(50, 0, 'Sum:'), HELVETICA, annotations)).sort()).toEqual([
    'Sum:',
    '[Comment: Too low]',
    '[Form field sum: 120]',
  ]);
});

test('Hebrew and Arabic are in the order in which they are read, with a warning', async () => {
  // Chromium printed this file from these lines. It draws Hebrew word by word, and Arabic letter by letter.
  const data = readFileSync(join(import.meta.dirname, 'samples/right-to-left.pdf'));
  const { text } = await localConverter().convert({ data, mediaType: 'application/pdf' });
  expect(text.normalize().split('\n').slice(1)).toEqual([
    'דני חייב ליוסי 500 שקל',
    'דני חייב ליוסי',
    'أحمد دفع إلى سامي 500 دينار',
    'המחיר 1,250.50 (כולל מס), עד 12/03/2026.',
    'שילם 100 200 עבור Acme Ltd היום!',
    'لا سلام على ٢٥٠ دينار',
    'הנחה 15% בלבד',
    'שָׁלוֹם עוֹלָם'.normalize(),
    'The sign says דני חייב ליוסי in red letters.',
    expect.stringContaining('may be out of order'),
  ]);
});
