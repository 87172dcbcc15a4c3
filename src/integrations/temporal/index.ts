export { type StartOptions, type TemporalClient, temporalClient, type WatchOptions } from './client.ts';
export type { TemporalOptions } from './options.ts';
export type { BindingsFor } from './segment.ts';
export type { TemporalResult, TemporalUpdate } from './watch.ts';
export { type TemporalWorker, type TemporalWorkerOptions, temporalWorker } from './worker.ts';
