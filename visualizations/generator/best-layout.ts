import type { Graph } from '../graph.ts';
import { type Detail, type Layout, layOut, type PlacedArrow, type Point } from './layout.ts';

/** ELK's result depends much on its seed and on the order of the arrows, and the best of them changes with every edit of a machine. */
const SEEDS = [1, 2, 3, 4, 5, 6];

const segmentsOf = (points: readonly Point[]): [Point, Point][] =>
  points.slice(1).map((point, index) => [points[index] as Point, point]);

const isBetween = (value: number, a: number, b: number): boolean => value > Math.min(a, b) && value < Math.max(a, b);

function crossings(arrows: readonly PlacedArrow[]): number {
  const segments = arrows.flatMap(({ points }) => segmentsOf(points));
  return segments.flatMap(([a, b]) => segments.filter(([c, d]) => isBetween(c.x, a.x, b.x) && isBetween(a.y, c.y, d.y)))
    .length;
}

/** In pixels. Width counts double, since a page scales a wide chart down until it cannot be read. */
function cost({ width, height, arrows }: Layout): number {
  const main = arrows.filter((arrow) => arrow.main);
  const sideways = main
    .flatMap(({ points }) => segmentsOf(points))
    .reduce((sum, [a, b]) => sum + Math.abs(a.x - b.x), 0);
  return 2 * width + height + 25 * crossings(arrows) + 300 * crossings(main) + sideways / 2;
}

export async function bestLayout(graph: Graph, detail: Detail): Promise<Layout> {
  const layouts = await Promise.all(SEEDS.map((seed) => layOut(graph, detail, seed)));
  return layouts.reduce((best, layout) => (cost(layout) < cost(best) ? layout : best));
}
