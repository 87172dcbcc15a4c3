// The default converter at a usual size and at ten times that. Run with: node bench/features/documents.js
import { localConverter } from 'runchart/documents';
import { figure, printTable } from '../table.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).join('');

const article = (count) =>
  times(
    count,
    (n) => `<h2>Part ${n}</h2><p>Text with <em>emphasis</em> and <a href="/${n}">a link</a>, item-${n}.</p>`,
  );
const list = (count) => `<ol>${times(count, (n) => `<li>item-${n}</li>`)}</ol>`;
const table = (count) =>
  `<table><tr><th>Key</th><th>Value</th></tr>${times(count, (n) => `<tr><td>item-${n}</td><td>${n}</td></tr>`)}</table>`;

function pdf(count) {
  const page = (n) => {
    const text = `BT /F1 9 Tf 20 700 Td ${times(40, () => `(A line of text about item-${n}.) Tj 0 -12 Td `)}ET`;
    return `${10 + 2 * n} 0 obj<</Type/Page/Parent 2 0 R/Contents ${11 + 2 * n} 0 R>>endobj
${11 + 2 * n} 0 obj<</Length ${text.length}>>stream\n${text}\nendstream endobj\n`;
  };
  return `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Count ${count}/Kids[${times(count, (n) => `${10 + 2 * n} 0 R `)}]/MediaBox[0 0 600 800]
/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
${times(count, page)}trailer<</Root 1 0 R>>`;
}

async function measure(make, count, mediaType) {
  const data = Buffer.from(make(count));
  const start = performance.now();
  const { text } = await localConverter().convert({ data, mediaType });
  if (!text.includes(`item-${count - 1}`)) throw new Error('The end of the document is missing');
  return [data.length / 1024, performance.now() - start].map(figure);
}

const rows = [];
for (const [name, make, count, mediaType] of [
  ['HTML, 1,000 sections', article, 1000, 'text/html'],
  ['HTML, a list of 3,000 items', list, 3000, 'text/html'],
  ['HTML, a table of 2,000 rows', table, 2000, 'text/html'],
  ['PDF, 30 pages', pdf, 30, 'application/pdf'],
]) {
  rows.push([name, ...(await measure(make, count, mediaType)), ...(await measure(make, 10 * count, mediaType))]);
}
printTable(['Document', 'KiB', 'ms', 'KiB at ten times', 'ms at ten times'], rows);
