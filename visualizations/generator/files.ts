import { runMachine, toolCallMachine } from '../../machines/index.ts';
import { bestLayout } from './best-layout.ts';
import { mainPath } from './main-path.ts';
import { mermaidOf } from './mermaid.ts';
import { graphOf, outlineOf } from './notation.ts';
import { svgOf } from './svg.ts';

export const CHARTS_FOLDER = new URL('../charts/', import.meta.url);

/** The text of every file in the charts folder, by name. */
export async function chartFiles(): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const main = await mainPath();
  for (const [name, machine] of Object.entries({ run: runMachine, 'tool-call': toolCallMachine })) {
    const graph = graphOf(machine, main);
    const outline = outlineOf(graph);
    files.set(`${name}.svg`, svgOf(graph, await bestLayout(graph, 'full')));
    files.set(`${name}.outline.svg`, svgOf(outline, await bestLayout(outline, 'outline')));
    files.set(`${name}.mmd`, mermaidOf(graph));
    files.set(`${name}.json`, `${JSON.stringify(graph, null, 2)}\n`);
  }
  return files;
}
