import { fork } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { type ConvertedDocument, optionalPeer, ToolError } from 'runchart';
import { slots } from '../slots.ts';
import { checkUnbundled } from '../unbundled.ts';
import type { Job, Report } from './parser.ts';

// The newest versions of pdfjs-dist need Node 22.
const PACKAGES = { html: 'turndown', docx: 'mammoth turndown jszip @xmldom/xmldom@0.8', pdf: 'pdfjs-dist@5.4' };

/** More parsers than cores would only add up their memory. */
const inSlot = slots(availableParallelism());

/** Settles once the process has gone. */
function runParser(job: Job, timeoutMs: number, signal: AbortSignal | undefined): Promise<Report> {
  signal?.throwIfAborted();
  checkUnbundled('Converting a document');
  const [entry, execArgv] = import.meta.url.endsWith('.ts') ? ['parser.ts', ['--import', 'tsx']] : ['parser.js', []];
  return new Promise((resolve, reject) => {
    const child = fork(join(import.meta.dirname, entry), {
      cwd: import.meta.dirname,
      env: {},
      execArgv,
      serialization: 'advanced',
      stdio: 'ignore',
    });
    let settle: (() => void) | undefined;
    const stop = (outcome: () => void): void => {
      settle ??= outcome;
      child.kill('SIGKILL');
    };
    const fail = (error: unknown): void => stop(() => reject(error));
    const abort = (): void => fail(signal?.reason);
    const timer = setTimeout(
      fail,
      timeoutMs,
      new ToolError(`The document was not converted within the limit of ${timeoutMs} ms.`),
    );
    signal?.addEventListener('abort', abort);
    child.on('message', (report: Report) => stop(() => resolve(report)));
    child.on('error', fail);
    child.on('close', (code) => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      if (settle) settle();
      else if (code !== null) reject(new Error(`The document's parser exited with code ${code}.`));
      else
        reject(
          new ToolError(`Converting the document takes more than the limit of ${job.maxMemoryBytes} bytes of memory.`),
        );
    });
    child.send?.(job);
  });
}

/**
 * Parsers block their thread, and a small file can make one work or allocate without end. In a process of its own,
 * with no environment, a parser holds up no Run and can be stopped.
 */
export function parse(job: Job, timeoutMs: number, signal: AbortSignal | undefined): Promise<ConvertedDocument> {
  const name = job.format.toUpperCase();
  return optionalPeer(PACKAGES[job.format], `Reading ${name}`, async () => {
    const report = await inSlot(() => runParser(job, timeoutMs, signal));
    if ('converted' in report) return report.converted;
    const { message, code } = report.failure;
    throw Object.assign(new ToolError(`The document cannot be read as ${name}: ${message.slice(0, 300)}`), { code });
  });
}
