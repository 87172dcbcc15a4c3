import { readdir, readFile } from 'node:fs/promises';
import { chart, coverageChart } from 'runchart/inspect';
import { runMachine, toolCallMachine, transitionsOf } from 'runchart/machines';
import { describe, expect, test } from 'vitest';
import { CHARTS_FOLDER, chartFiles } from '../../visualizations/generator/files.ts';
import { light, marksOfPath } from '../../visualizations/light.ts';
import { failingReport } from './shop.ts';

test('the committed charts are those of the machines as they are now', async () => {
  const files = await chartFiles();
  expect((await readdir(CHARTS_FOLDER)).sort()).toEqual([...files.keys()].sort());
  for (const [name, text] of files) {
    const committed = await readFile(new URL(name, CHARTS_FOLDER), 'utf8');
    expect(committed.replaceAll('\r\n', '\n') === text, `${name} is stale: run \`npm run charts\``).toBe(true);
  }
}, 180_000);

const labelled = (svg: string, className: string): string[] =>
  [...svg.matchAll(/<text class="([^"]*)" data-transitions="([^"]*)"/g)]
    .filter(([, classes]) => classes?.split(' ').includes(className))
    .map(([, , id]) => id as string)
    .sort();

describe.each([
  ['run', runMachine, 'run.completed'],
  ['tool-call', toolCallMachine, 'call.ok'],
] as const)('the %s chart', (name, machine, goal) => {
  const transitions = transitionsOf(machine);

  test('labels every transition once in SVG, and names every guard in Mermaid', () => {
    expect(labelled(chart(name), 'words')).toEqual(transitions.map(({ id }) => id).sort());
    for (const { guard } of transitions) if (guard) expect(chart(name, 'mermaid')).toContain(`[${guard}]`);
  });

  test('has the same transitions in JSON, and a main path that ends well', () => {
    const graph = JSON.parse(chart(name, 'json'));
    expect(graph.transitions).toEqual(transitions);
    expect(transitions.filter(({ id }) => graph.mainPath.includes(id)).map(({ target }) => target)).toContain(goal);
  });

  test('shows what explore took and missed', async () => {
    const report = await failingReport();
    const { taken, missed } = report.coverage[name === 'run' ? 'run' : 'call'];
    const svg = coverageChart(name, report);
    expect(Math.min(taken.length, missed.length)).toBeGreaterThan(5);
    expect(labelled(svg, 'taken')).toEqual(taken.toSorted());
    expect(labelled(svg, 'missed')).toEqual(missed.toSorted());
  });
});

test('a transition into a state lights the state inside it, or in the outline the folded one', async () => {
  const graph = JSON.parse(chart('run', 'json'));
  const marks = marksOfPath(graph, ['run.validatingOutput.checking: output.valid']);
  const active = (svg: string) =>
    [...light(svg, graph, marks).matchAll(/ active" data-state="([^"]+)/g)].map(([, id]) => id);
  expect(active(chart('run'))).toEqual(['run.ending', 'run.ending.stoppingCalls']);
  expect(active(await readFile(new URL('run.outline.svg', CHARTS_FOLDER), 'utf8'))).toEqual(['run.ending']);
});

test('a wrong name, format or report is refused with what is wanted', () => {
  expect(() => chart('../../package' as never, 'json')).toThrow("machine must be one of 'run', 'tool-call'");
  expect(() => chart('run', 'png' as never)).toThrow("format must be one of 'svg', 'mermaid', 'json'");
  expect(() => coverageChart('run', Promise.resolve() as never)).toThrow('report.failures is missing');
});
