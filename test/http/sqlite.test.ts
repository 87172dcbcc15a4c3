import { sqliteStore } from 'runchart/sqlite';
import { scratchFiles } from '../stores/fixtures/scratch.ts';
import { serversSuite } from './servers-suite.ts';

const newFile = scratchFiles();

serversSuite(async () => {
  const path = newFile();
  return () => sqliteStore(path);
});
