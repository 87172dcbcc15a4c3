import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Agent } from 'runchart';
import { type Counterexample, explore, type Report, replay, type Scenario, scenarioFrom } from 'runchart/testing';
import { asError, RunchartError } from '../../src/base/errors.ts';
import { isObject } from '../../src/base/json.ts';
import { replayLine } from '../../src/testing/explorer/counterexample.ts';
import { counted, visible } from '../../visualizations/wording.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { loadAgent } from '../load/agent.ts';
import { loadFile } from '../load/file.ts';
import type { LoadedAgent } from '../load/loaded.ts';
import { requireThread, storeFor, storeOption } from '../load/store.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { progressLine } from '../terminal/progress.ts';
import { oneLine, parseJson, shellWord, visibleJson } from '../terminal/text.ts';

interface PathsOptions extends JsonOption {
  readonly report: string | false;
  readonly thread?: string;
  readonly store?: string;
  readonly replay?: string;
  readonly invariant?: string;
  readonly maxStates?: number;
  readonly maxDepth?: number;
}

async function givenScenario({ exports }: LoadedAgent, path: string | undefined): Promise<Scenario> {
  const file = path === undefined ? { data: exports.scenario ?? {} } : await loadFile(path);
  const given = 'data' in file ? file.data : (file.exports.scenario ?? file.exports.default);
  // `explore` checks the rest.
  if (isObject(given)) {
    // A file of data can hold no functions, and without the agent's own rules it would pass whatever happened.
    const { setup, world, invariants } = (path !== undefined && 'data' in file && (exports.scenario as Scenario)) || {};
    return { setup, world, invariants, ...given };
  }
  throw new RunchartError(
    'invalid_definition',
    `${path ?? 'The agent'} has no scenario: { prompt, replies, results }.`,
  );
}

/** The agent's own scenario was written for another conversation, so only its fakes, faults and invariants carry over. */
function apartFromConversation(scenario: Scenario): Scenario {
  const { bindings, setup, world, faults, maxFaults, invariants, results = {} } = scenario;
  const real = Object.entries(results).filter(([, result]) => result === 'real');
  return { bindings, setup, world, faults, maxFaults, invariants, results: Object.fromEntries(real) } as Scenario;
}

async function scenarioFor(loaded: LoadedAgent, path: string | undefined, options: PathsOptions): Promise<Scenario> {
  const given = await givenScenario(loaded, path);
  const bound = async (scenario: Scenario, threadId: string, owner?: string): Promise<Scenario> =>
    ({ ...scenario, bindings: scenario.bindings ?? (await loaded.bindingsFor({ threadId, owner })) }) as Scenario;
  if (options.thread === undefined) return bound(given, 'paths');
  const store = await storeFor(loaded.agent, options.store);
  if (!store) throw new RunchartError('store_required', '--thread needs --store, or an agent that has a store.');
  const { state } = await requireThread(store, options.thread);
  const { followUps, threads, state: _, ...rest } = path === undefined ? apartFromConversation(given) : given;
  return bound({ ...rest, ...scenarioFrom(state) }, state.threadId, state.owner);
}

const sizeOf = ({ states, transitions }: Pick<Report, 'states' | 'transitions'>): string =>
  `${counted(states, 'state')}, ${counted(transitions, 'transition')}`;

function showFailure({ invariant, message, path, ran, replay }: Counterexample, command: string): void {
  const list = (lines: readonly string[]): void => {
    for (const [index, line] of lines.entries()) print(`  ${String(index + 1).padStart(3)}. ${visible(line)}`);
  };
  print(`✗ ${oneLine(invariant)}`, 'red');
  print(`  ${oneLine(message)}`);
  list(path);
  if (path.length > 0) print(ran.length > 0 ? '  What ran:' : '  Nothing ran.');
  list(ran);
  const only = replay === replayLine(path, invariant) ? ` ${shellWord(`--invariant=${invariant}`)}` : '';
  if (only || replay === replayLine(path))
    print(`  To replay it: ${command}${only} --replay ${shellWord(visibleJson(path))}`, 'dim');
  print();
}

function show(report: Report, command: string): void {
  const { complete, failures, maxFaults, coverage } = report;
  for (const failure of failures) showFailure(failure, command);
  if (failures.length > 0) {
    print(
      `${counted(failures.length, 'failure')} in ${sizeOf(report)}${complete ? '' : ', with more unexplored'}.`,
      'red',
    );
    return;
  }
  const bound = maxFaults === undefined ? '' : ` with up to ${counted(maxFaults, 'fault')}`;
  print(`✓ Every invariant holds on every path${bound}: ${sizeOf(report)}.`, 'green');
  if (!coverage.call.taken.some((id) => /^call\.(executing|awaitingClient)/.test(id)))
    note('No tool ran on any path: each call was denied, or none was made.', 'yellow');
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

async function replayed(
  agent: Agent<unknown>,
  scenario: Scenario,
  command: string,
  options: PathsOptions,
): Promise<ExitCode> {
  const path = parseJson('--replay', options.replay as string) as string[];
  const failures = await replay(agent, scenario, path, { invariant: options.invariant }).then(
    () => [],
    (error: { counterexample?: Counterexample }) =>
      error?.counterexample ? [error.counterexample] : Promise.reject(error),
  );
  if (options.json) printJson({ failures });
  else if (failures[0]) showFailure(failures[0], command);
  else print('✓ Every invariant holds on this path.', 'green');
  return failures.length === 0 ? EXIT.ok : EXIT.failed;
}

export async function paths(path: string, scenarioPath: string | undefined, options: PathsOptions): Promise<ExitCode> {
  // The explorer never asks the agent's model, so a spec's provider need not be installed.
  const loaded = await loadAgent(path, 'test');
  const scenario = await scenarioFor(loaded, scenarioPath, options);
  const { maxStates, maxDepth, thread, store } = options;
  const words = [path, scenarioPath ?? [], thread === undefined ? [] : `--thread=${thread}`].flat().map(shellWord);
  const command = `runchart paths ${words.join(' ')}${thread === undefined || store === undefined ? '' : storeOption(store)}`;
  if (options.replay !== undefined) return replayed(loaded.agent, scenario, command, options);
  if (options.invariant !== undefined) throw new RunchartError('invalid_input', '--invariant needs --replay.');
  const progress = progressLine();
  const report = await explore(loaded.agent, scenario, {
    maxStates,
    maxDepth,
    onProgress: (counts) => progress.update(() => `Exploring: ${sizeOf(counts)}`),
  }).finally(progress.clear);
  if (!options.json) show(report, command);
  if (!options.json && Object.keys(scenario.invariants ?? {}).length === 0)
    note('The scenario has no invariants of its own, so only the built-in ones were checked.', 'dim');
  if (options.report !== false) await write(report, options.report, loaded.agent.name);
  if (options.json) printJson(report);
  return report.complete && report.failures.length === 0 ? EXIT.ok : EXIT.failed;
}
