import { type ChartFormat, chart as draw, type MachineName } from 'runchart/inspect';
import { EXIT, type ExitCode } from '../exit.ts';
import type { JsonOption } from '../perform.ts';
import { print } from '../terminal/print.ts';

export async function chart(machine: MachineName, options: JsonOption & { format: ChartFormat }): Promise<ExitCode> {
  print(draw(machine, options.json ? 'json' : options.format).trimEnd());
  return EXIT.ok;
}
