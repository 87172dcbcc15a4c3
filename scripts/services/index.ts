export { type Postgres, startPostgres } from './postgres.ts';
export { startTemporal, type Temporal } from './temporal.ts';
