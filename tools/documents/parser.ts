// The program that parses one document, in a process of its own: see `parse.ts`.
import { Worker } from 'node:worker_threads';
import type { ConvertedDocument } from 'runchart';

export type Source =
  | { readonly format: 'html'; readonly text: string; readonly url: string | undefined }
  | { readonly format: 'pdf' | 'docx'; readonly data: Uint8Array };

export type Job = Source & { readonly maxMemoryBytes: number };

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

async function convert(source: Source): Promise<ConvertedDocument> {
  switch (source.format) {
    case 'html':
      return (await import('./markdown.ts')).htmlToMarkdown(source.text, source.url);
    case 'docx':
      return { text: await (await import('./docx/docx.ts')).docxToMarkdown(source.data) };
    case 'pdf':
      return { text: await (await import('./pdf/pdf.ts')).pdfToText(source.data) };
  }
}

const parent = process.ppid;

process.once('message', async (job: Job) => {
  const { maxMemoryBytes } = job;
  new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: { maxMemoryBytes, parent } });
  const report: Report = await convert(job).then(
    (converted) => ({ converted }),
    (error) => ({ failure: { message: String(error?.message), code: error?.code } }),
  );
  process.send?.(report);
});
