import { postgresStore } from 'runchart/postgres';
import { usePostgres } from '../stores/fixtures/postgres.ts';
import { serversSuite } from './servers-suite.ts';

const postgres = usePostgres();

serversSuite(async () => {
  const url = await postgres.newDatabase();
  return () => postgresStore(url);
});
