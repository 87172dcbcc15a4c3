import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { explore, type Report, type Scenario } from 'runchart/testing';
import { asError, RunchartError } from '../../src/base/errors.ts';
import { isObject } from '../../src/base/json.ts';
import { counted } from '../../visualizations/wording.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { loadAgent } from '../load/agent.ts';
import { loadFile } from '../load/file.ts';
import type { LoadedAgent } from '../load/loaded.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { progressLine } from '../terminal/progress.ts';
import { oneLine } from '../terminal/text.ts';

interface PathsOptions extends JsonOption {
  readonly report: string | false;
  readonly maxStates?: number;
  readonly maxDepth?: number;
}

async function scenarioFor({ exports, bindingsFor }: LoadedAgent, path: string | undefined): Promise<Scenario> {
  const file = path === undefined ? { data: exports.scenario ?? {} } : await loadFile(path);
  const given = 'data' in file ? file.data : (file.exports.scenario ?? file.exports.default);
  if (!isObject(given)) {
    throw new RunchartError(
      'invalid_definition',
      `${path ?? 'The agent'} has no scenario: { prompt, replies, results }.`,
    );
  }
  // `explore` checks the rest.
  return {
    ...given,
    bindings: given.bindings ?? (await bindingsFor({ threadId: 'paths', owner: undefined })),
  } as Scenario;
}

const sizeOf = ({ states, transitions }: Pick<Report, 'states' | 'transitions'>): string =>
  `${counted(states, 'state')}, ${counted(transitions, 'transition')}`;

function show(report: Report): void {
  for (const { invariant, message, path, replay } of report.failures) {
    print(`✗ ${oneLine(invariant)}`, 'red');
    print(`  ${oneLine(message)}`);
    for (const [index, choice] of path.entries()) print(`  ${String(index + 1).padStart(3)}. ${oneLine(choice)}`);
    if (path.length > 0) print(`  To replay it: ${replay}`, 'dim');
    print();
  }
  const { complete, failures, maxFaults } = report;
  const bound = maxFaults === undefined ? '' : ` with up to ${counted(maxFaults, 'fault')}`;
  if (failures.length === 0) print(`✓ Every invariant holds on every path${bound}: ${sizeOf(report)}.`, 'green');
  else
    print(
      `${counted(failures.length, 'failure')} in ${sizeOf(report)}${complete ? '' : ', with more unexplored'}.`,
      'red',
    );
  if (complete && !report.coverage.call.taken.some((id) => /^call\.(executing|awaitingClient)/.test(id))) {
    note("No tool ran on any path. Check the tool names and arguments in the scenario's replies.", 'yellow');
  }
}

async function write(report: Report, file: string, title: string): Promise<void> {
  const html = (await import('runchart/inspect')).reportHtml(report, title);
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, html);
  } catch (error) {
    throw asError(error, 'invalid_input', 'The report could not be written');
  }
  note(`Report: ${file}`, 'dim');
}

export async function paths(path: string, scenarioPath: string | undefined, options: PathsOptions): Promise<ExitCode> {
  // The explorer never asks the agent's model, so a spec's provider need not be installed.
  const loaded = await loadAgent(path, 'test');
  const scenario = await scenarioFor(loaded, scenarioPath);
  const { maxStates, maxDepth } = options;
  const progress = progressLine();
  const report = await explore(loaded.agent, scenario, {
    maxStates,
    maxDepth,
    onProgress: (counts) => progress.update(() => `Exploring: ${sizeOf(counts)}`),
  }).finally(progress.clear);
  if (!options.json) show(report);
  if (options.report !== false) await write(report, options.report, loaded.agent.name);
  if (options.json) printJson(report);
  return report.complete && report.failures.length === 0 ? EXIT.ok : EXIT.failed;
}
