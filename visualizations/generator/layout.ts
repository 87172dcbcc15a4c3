import type { ElkExtendedEdge, ElkNode } from 'elkjs';
import elkjs from 'elkjs/lib/elk.bundled.js';
import type { Transition } from '../../machines/index.ts';
import { type ChartState, type Graph, isWithin } from '../graph.ts';
import { ANY_STATE, type Arrow, arrowsOf, labelOf, listedIn, tagsOf } from './notation.ts';

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Box extends Point {
  readonly width: number;
  readonly height: number;
}

export interface PlacedState extends Box {
  readonly state: ChartState;
  readonly listed: readonly Transition[];
  /** Where its name and the listed transitions begin. */
  readonly textX: number;
}

export interface PlacedArrow extends Arrow {
  readonly points: readonly Point[];
  readonly label: Box | undefined;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** Outer states come before those inside them. */
  readonly states: readonly PlacedState[];
  readonly arrows: readonly PlacedArrow[];
}

/** `full` labels every transition. `outline` has states and arrows only, and fits a pane of the inspector. */
export type Detail = 'full' | 'outline';

export const TITLE_HEIGHT = 30;
export const LINE_HEIGHT = 15;
const INSET = 12;

const elk = new (elkjs as unknown as typeof elkjs.default)();

/** Errs on the wide side for Arial and Helvetica. Measuring would make the files depend on the installed fonts. */
function widthOf(text: string, fontSize: number): number {
  let ems = 0;
  for (const char of text)
    ems += /[ijlftrI .[\]]/.test(char) ? 0.3 : /[mwMW↻]/.test(char) ? 0.88 : /[A-Z]/.test(char) ? 0.72 : 0.56;
  return Math.ceil(ems * fontSize);
}

function spacing(detail: Detail): Record<string, string> {
  const full = detail === 'full';
  return {
    'elk.spacing.nodeNode': full ? '24' : '12',
    'elk.spacing.edgeNode': full ? '14' : '8',
    'elk.spacing.edgeEdge': full ? '10' : '6',
    'elk.layered.spacing.nodeNodeBetweenLayers': full ? '16' : '20',
    'elk.layered.spacing.edgeNodeBetweenLayers': full ? '14' : '11',
    'elk.layered.spacing.edgeEdgeBetweenLayers': full ? '9' : '6',
    'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
    'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
  };
}

/** Arrows to inner states come in through the top of a box, so its text goes in the first gap that is wide enough. */
function clearOfArrows({ x, y, width }: Box, textWidth: number, arrows: readonly PlacedArrow[]): number {
  const level = y + TITLE_HEIGHT / 2;
  const lines = arrows
    .flatMap(({ points }) =>
      points.filter((point, index) => point.y < level !== (points[index + 1] ?? point).y < level),
    )
    .map((point) => point.x)
    .filter((each) => each > x && each < x + width);
  const isClear = (start: number): boolean => lines.every((each) => each < start || each > start + textWidth);
  return [x, ...lines.sort((a, b) => a - b)].map((each) => each + INSET).find(isClear) as number;
}

export async function layOut(graph: Graph, detail: Detail, seed: number): Promise<Layout> {
  const listed = (id: string): Transition[] => (detail === 'full' ? listedIn(graph, id) : []);
  const widest = (transitions: readonly Transition[]): number =>
    Math.max(0, ...transitions.map((transition) => widthOf(labelOf(graph, transition), 12)));

  const textWidth = (state: ChartState): number =>
    Math.max(widthOf(state.name, 15) + widthOf(tagsOf(state), 12) + (state.initial ? 12 : 0), widest(listed(state.id)));

  const states = new Map<string, ChartState>();
  function nodeOf(state: ChartState): ElkNode {
    states.set(state.id, state);
    const lines = listed(state.id);
    const width = textWidth(state) + 2 * INSET;
    const height = TITLE_HEIGHT + (lines.length > 0 ? lines.length * LINE_HEIGHT + 6 : 0);
    const place = state.final ? { 'elk.layered.layering.layerConstraint': 'LAST' } : undefined;
    if (state.states.length === 0) return { id: state.id, width, height, layoutOptions: { ...place } };
    // ELK has no minimum width for a parent that it lays out together with its children, so padding makes up for it.
    const children = state.states.map(nodeOf);
    const side = Math.max(10, (width - Math.max(...children.map((child) => child.width ?? width))) / 2);
    const padding = `[top=${height},left=${side},right=${side},bottom=10]`;
    return { id: state.id, children, layoutOptions: { ...spacing(detail), 'elk.padding': padding } };
  }

  // States go down the page in the order of their definition: an arrow back is laid out reversed, then turned round.
  const rank = (id: string): number => graph.states.findIndex((state) => isWithin(id, state.id));
  const leadsBack = ({ source, target }: Arrow): boolean => rank(target) >= 0 && rank(target) < rank(source);

  const arrows = arrowsOf(graph);
  const edges = arrows.map((arrow, index): ElkExtendedEdge => {
    const { transitions, main } = arrow;
    const [source, target] = leadsBack(arrow) ? [arrow.target, arrow.source] : [arrow.source, arrow.target];
    const size = { width: widest(transitions) + 8, height: transitions.length * LINE_HEIGHT + 4 };
    return {
      id: String(index),
      sources: [source],
      targets: [target],
      labels: detail === 'full' ? [{ text: ' ', ...size, layoutOptions: { 'elk.edgeLabels.inline': 'true' } }] : [],
      layoutOptions: main && !leadsBack(arrow) ? { 'elk.layered.priority.straightness': '20' } : {},
    };
  });

  const root = await elk.layout<ElkNode>({
    id: 'chart',
    children: [...graph.states, { ...graph, name: ANY_STATE, states: [] }].map(nodeOf),
    edges: [...edges.slice(seed * 5), ...edges.slice(0, seed * 5)],
    layoutOptions: {
      ...spacing(detail),
      'elk.algorithm': 'layered',
      'elk.direction': 'DOWN',
      'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
      'elk.json.shapeCoords': 'ROOT',
      'elk.json.edgeCoords': 'ROOT',
      'elk.randomSeed': String(seed),
      'elk.padding': '[top=20,left=20,right=20,bottom=20]',
    },
  });

  const boxOf = ({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box>): Box => ({ x, y, width, height });
  const routes = (root.edges ?? []).map(({ id, sections = [], labels: [label] = [] }): PlacedArrow => {
    const arrow = arrows[Number(id)] as Arrow;
    const points = sections.flatMap((section) => [section.startPoint, ...(section.bendPoints ?? []), section.endPoint]);
    return { ...arrow, points: leadsBack(arrow) ? points.reverse() : points, label: label && boxOf(label) };
  });
  const placed = (node: ElkNode): PlacedState[] => {
    const [box, state] = [boxOf(node), states.get(node.id) as ChartState];
    const textX = clearOfArrows(box, textWidth(state), routes);
    return [{ ...box, state, listed: listed(node.id), textX }, ...(node.children ?? []).flatMap(placed)];
  };
  return { ...boxOf(root), states: (root.children ?? []).flatMap(placed), arrows: routes };
}
