// The program that parses one document, in a process of its own: see `parse.ts`.
import { Worker } from 'node:worker_threads';
import type { ConvertedDocument, SourceDocument } from 'runchart';
import { decode } from './decode.ts';
import type { Format } from './formats.ts';

export interface Job {
  readonly format: Exclude<Format, 'text'>;
  readonly document: SourceDocument;
  readonly maxMemoryBytes: number;
}

export type Report =
  | { readonly converted: ConvertedDocument }
  | { readonly failure: { readonly message: string; readonly code: unknown } };

/** A heap limit does not count what a parser inflates, and the main thread may be too busy to look. */
const WATCHDOG = `
  const { workerData: { maxMemoryBytes, parent } } = require('node:worker_threads');
  setInterval(() => {
    if (process.memoryUsage.rss() > maxMemoryBytes || process.ppid !== parent) process.kill(process.pid, 'SIGKILL');
  }, 25);
`;

async function html(document: SourceDocument): Promise<ConvertedDocument> {
  const { htmlToMarkdown } = await import('./markdown.ts');
  return htmlToMarkdown(await decode(document), document.url);
}

async function docx({ data }: SourceDocument): Promise<ConvertedDocument> {
  const [{ default: mammoth }, { htmlToMarkdown }] = await Promise.all([import('mammoth'), import('./markdown.ts')]);
  const convertImage = mammoth.images.imgElement(async () => ({ src: '' }));
  const { value } = await mammoth.convertToHtml({ buffer: Buffer.from(data) }, { convertImage });
  return htmlToMarkdown(value);
}

async function pdf({ data }: SourceDocument): Promise<ConvertedDocument> {
  const { extractText } = await import('unpdf');
  const { text: pages } = await extractText(new Uint8Array(data));
  const empty = '[This page has no text. It may be a scanned image.]';
  return { text: pages.map((page, index) => `[Page ${index + 1}]\n${page.trim() || empty}`).join('\n\n') };
}

const PARSERS = { html, docx, pdf };
const parent = process.ppid;

process.once('message', async ({ format, document, maxMemoryBytes }: Job) => {
  new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: { maxMemoryBytes, parent } });
  const report: Report = await PARSERS[format](document).then(
    (converted) => ({ converted }),
    (error) => ({ failure: { message: String(error?.message), code: error?.code } }),
  );
  process.send?.(report);
});
