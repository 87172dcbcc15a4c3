import { checkOptions, is } from '../../src/base/options.ts';
import type { MachineName } from '../graph.ts';
import { light } from '../light.ts';
import { packageFile } from './package-file.ts';
import type { PathReport } from './protocol.ts';

const EXTENSIONS = { svg: 'svg', mermaid: 'mmd', json: 'json' };
export type ChartFormat = keyof typeof EXTENSIONS;

const SHAPE = { machine: is.oneOf('run', 'tool-call'), format: is.oneOf(...Object.keys(EXTENSIONS)) };

/** The statechart of one of the two machines. */
export function chart(machine: MachineName, format: ChartFormat = 'svg'): string {
  checkOptions('invalid_input', 'chart()', { machine, format }, SHAPE, ['machine']);
  return packageFile(`visualizations/charts/${machine}.${EXTENSIONS[format]}`);
}

export function checkReport(caller: string, report: PathReport): void {
  const { failures, coverage } = report ?? {};
  const lists = { taken: is.list, missed: is.list };
  const shape = { failures: is.list, coverage: { run: lists, call: lists } };
  checkOptions('invalid_input', `${caller}: report`, { failures, coverage }, shape, ['failures', 'coverage']);
}

/** An SVG of a machine, with the transitions that `explore` took and those that it missed. */
export function coverageChart(machine: MachineName, report: PathReport): string {
  checkReport('coverageChart()', report);
  return light(chart(machine), JSON.parse(chart(machine, 'json')), report.coverage[machine === 'run' ? 'run' : 'call']);
}
