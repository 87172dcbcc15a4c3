// The entry point of a scanning thread. It imports only types from 'runchart', so that it starts quickly.
import { parentPort, workerData } from 'node:worker_threads';
import type { ListQuery, SearchQuery } from 'runchart';
import { codeOf } from '../local/folder.ts';
import { scans } from './scans.ts';

export type Scans = typeof scans;

export interface Job {
  readonly kind: keyof Scans;
  readonly root: string;
  readonly query: ListQuery | SearchQuery;
}

/** An error's `code` would not survive the copy between threads. */
export type Report =
  | { readonly found: unknown; readonly error?: undefined }
  | { readonly error: Error; readonly code: string | undefined };

const beats = workerData as Int32Array;
const beat = (): void => void Atomics.add(beats, 0, 1);

function run({ kind, root, query }: Job): Report {
  try {
    beat();
    return { found: scans[kind]({ root, unread: [], beat }, query as SearchQuery) };
  } catch (error) {
    return { error: error as Error, code: codeOf(error) };
  }
}

parentPort?.on('message', (job: Job) => parentPort?.postMessage(run(job)));
