import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { getDocument, type PDFPageProxy } from 'pdfjs-dist/legacy/build/pdf.mjs';
import { hasRightToLeft } from './direction.ts';
import { layOut } from './layout.ts';
import { piecesOf } from './pieces.ts';

const PACKAGE = dirname(createRequire(import.meta.url).resolve('pdfjs-dist/package.json'));

const EMPTY = '[This page has no text. It may be a scanned image.]';
const UNREADABLE = '[\uFFFD stands for a character that its font does not name.]';
const MIXED =
  '[The order of right-to-left text is worked out from its places. Numbers, signs and words of other scripts in it may be out of order.]';
const UNNAMED = /[^\P{Cc}\t\n]|\p{Co}/gu;

/** What was typed into a form or written on the page, which is no part of the page's own text. */
async function notesOf(page: PDFPageProxy): Promise<Set<string>> {
  const notes = new Set<string>();
  for (const { subtype, fieldName, fieldValue, contentsObj, file } of await page.getAnnotations()) {
    const value = [fieldValue ?? []].flat().join(', ');
    if (value) notes.add(`[Form field ${fieldName}: ${value}]`);
    else if (file) notes.add(`[Attached file, not shown: ${file.filename}]`);
    else if (contentsObj?.str && !['Popup', 'Link'].includes(subtype)) notes.add(`[Comment: ${contentsObj.str}]`);
  }
  return notes;
}

async function textOf(page: PDFPageProxy): Promise<string> {
  const { items } = await page.getTextContent();
  const text = piecesOf(items.filter((item) => 'str' in item))
    .map(layOut)
    .join('\n')
    .replace(UNNAMED, '\uFFFD');
  const warnings = [text.includes('\uFFFD') && UNREADABLE, hasRightToLeft(text) && MIXED].filter(Boolean);
  return [text || EMPTY, ...warnings, ...(await notesOf(page))].join('\n');
}

/** The text of each page, under its number. */
export async function pdfToText(data: Uint8Array): Promise<string> {
  const pdf = await getDocument({
    data: new Uint8Array(data),
    isEvalSupported: false,
    // Chinese, Japanese and Korean fonts name one of these maps in place of saying what their codes mean.
    cMapUrl: `${PACKAGE}/cmaps/`,
    standardFontDataUrl: `${PACKAGE}/standard_fonts/`,
  }).promise;
  const attached = Object.values<{ filename: string }>((await pdf.getAttachments()) ?? {});
  const parts = attached.map(({ filename }) => `[Attached file, not shown: ${filename}]`);
  for (let number = 1; number <= pdf.numPages; number++) {
    const page = await pdf.getPage(number);
    parts.push(`[Page ${number}]\n${await textOf(page)}`);
    page.cleanup();
  }
  return parts.join('\n\n');
}
