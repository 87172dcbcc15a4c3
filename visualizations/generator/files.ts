import { runMachine, toolCallMachine } from '../../machines/index.ts';
import { layOut } from './layout.ts';
import { mermaidOf } from './mermaid.ts';
import { graphOf, outlineOf } from './notation.ts';
import { svgOf } from './svg.ts';

export const CHARTS_FOLDER = new URL('../charts/', import.meta.url);

/** The text of every file in the charts folder, by name. */
export async function chartFiles(): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for (const [name, machine] of Object.entries({ run: runMachine, 'tool-call': toolCallMachine })) {
    const graph = graphOf(machine);
    const outline = outlineOf(graph);
    files.set(`${name}.svg`, svgOf(graph, await layOut(graph, 'full')));
    files.set(`${name}.outline.svg`, svgOf(outline, await layOut(outline, 'outline')));
    files.set(`${name}.mmd`, mermaidOf(graph));
    files.set(`${name}.json`, `${JSON.stringify(graph, null, 2)}\n`);
  }
  return files;
}
