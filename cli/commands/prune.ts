import type { ThreadStatus } from 'runchart';
import { counted } from '../../visualizations/wording.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { openStore } from '../load/store.ts';
import type { JsonOption } from '../perform.ts';
import { print, printJson } from '../terminal/print.ts';

interface PruneOptions extends JsonOption {
  readonly store: string;
  readonly before: number;
  readonly status?: ThreadStatus;
}

export async function prune({ store, before, status, json }: PruneOptions): Promise<ExitCode> {
  const deleted = await (await openStore(store)).prune({ before, status });
  if (json) printJson({ deleted });
  else print(`Deleted ${counted(deleted, 'Thread')}.`);
  return EXIT.ok;
}
