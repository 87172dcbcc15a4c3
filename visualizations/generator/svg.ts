import type { Transition } from '../../machines/index.ts';
import type { Graph } from '../graph.ts';
import {
  type Box,
  type Layout,
  LINE_HEIGHT,
  type PlacedArrow,
  type PlacedState,
  type Point,
  TITLE_HEIGHT,
} from './layout.ts';
import { isMainState, labelOf, tagsOf, wordsOf } from './notation.ts';
import { STYLE } from './style.ts';

const CORNER = 8;
const HEAD = 7;

const escaped = (text: string): string => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
const round = (value: number): number => Math.round(value * 10) / 10;
const at = ({ x, y }: Point): string => `${round(x)} ${round(y)}`;

function tag(name: string, attributes: Record<string, string | number>, ...children: string[]): string {
  const written = Object.entries(attributes)
    .map(([key, value]) => ` ${key}="${typeof value === 'number' ? round(value) : escaped(value)}"`)
    .join('');
  return `<${name}${written}>${children.join('')}</${name}>`;
}

const classes = (flags: Record<string, boolean>): string =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(' ');

const rect = ({ x, y, width, height }: Box, more: Record<string, string | number>): string =>
  tag('rect', { x, y, width, height, ...more });

/** The point at a distance from `from` on the way to `to`, but no further than half way. */
function towards(from: Point, to: Point, distance: number): Point {
  const share = Math.min(0.5, distance / Math.hypot(to.x - from.x, to.y - from.y));
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

function drawArrow(graph: Graph, { points, transitions, main }: PlacedArrow): string {
  const [before, tip] = points.slice(-2) as [Point, Point];
  const [dx, dy] = [Math.sign(round(tip.x - before.x)), Math.sign(round(tip.y - before.y))];
  const base = { x: tip.x - dx * HEAD, y: tip.y - dy * HEAD };
  const wing = (side: number): string => at({ x: base.x + side * dy, y: base.y + side * dx });
  const route = [...points.slice(0, -1), base];
  const line = route.map((point, index) => {
    const [previous, next] = [route[index - 1], route[index + 1]];
    if (!previous || !next) return `${previous ? 'L' : 'M'}${at(point)}`;
    return `L${at(towards(point, previous, CORNER))}Q${at(point)} ${at(towards(point, next, CORNER))}`;
  });
  return tag(
    'g',
    { class: classes({ arrow: true, main }), 'data-transitions': transitions.map(({ id }) => id).join('|') },
    tag('title', {}, escaped(transitions.map((transition) => labelOf(graph, transition)).join('\n'))),
    tag('path', { class: 'line', d: line.join('') }),
    tag('path', { class: 'head', d: `M${at(tip)}L${wing(4)}L${wing(-4)}Z` }),
  );
}

function drawLines(graph: Graph, transitions: readonly Transition[], { x, y }: Point, anchor: string): string[] {
  return transitions.map((transition, index) => {
    const { event, guard } = wordsOf(graph, transition);
    return tag(
      'text',
      {
        class: classes({ words: true, main: graph.mainPath.includes(transition.id) }),
        'data-transitions': transition.id,
        x,
        y: y + index * LINE_HEIGHT + 11,
        'text-anchor': anchor,
      },
      escaped(event && guard ? `${event} ` : event),
      guard && tag('tspan', { class: 'guard' }, escaped(guard)),
    );
  });
}

function drawLabel(graph: Graph, { label, transitions }: PlacedArrow): string {
  if (!label) return '';
  const lines = drawLines(graph, transitions, { x: label.x + label.width / 2, y: label.y + 2 }, 'middle');
  return tag('g', { class: 'label' }, rect(label, { rx: 4 }), ...lines);
}

function drawState(graph: Graph, box: PlacedState): string {
  const { state, listed, textX, x, y, width, height } = box;
  const flags = {
    state: true,
    nest: state.states.length > 0,
    any: state.id === graph.id,
    main: isMainState(graph, state.id),
  };
  const indent = state.initial ? 12 : 0;
  const ring = { x: x + 3, y: y + 3, width: width - 6, height: height - 6 };
  const place: Record<string, string | number> =
    flags.nest || listed.length > 0 || indent ? { x: textX + indent } : { x: x + width / 2, 'text-anchor': 'middle' };
  return tag(
    'g',
    { class: classes(flags), 'data-state': state.id },
    tag('title', {}, escaped([state.id, state.description].join('\n').trim())),
    rect(box, { rx: state.final ? 15 : 7 }),
    state.final ? rect(ring, { class: 'ring', rx: 12 }) : '',
    state.initial ? tag('circle', { class: 'dot', cx: textX + 3, cy: y + TITLE_HEIGHT / 2, r: 3.5 }) : '',
    tag(
      'text',
      { class: 'name', y: y + 20, ...place },
      escaped(state.name),
      state.tags.length > 0 ? tag('tspan', { class: 'tags' }, escaped(tagsOf(state))) : '',
    ),
    ...drawLines(graph, listed, { x: textX, y: y + TITLE_HEIGHT - 2 }, 'start'),
  );
}

/** Every state has its id in `data-state`, and every arrow and label those of its transitions in `data-transitions`. */
export function svgOf(graph: Graph, { width, height, states, arrows }: Layout): string {
  const parts = [
    tag('style', {}, STYLE),
    rect({ x: 0, y: 0, width, height }, { class: 'paper', rx: 10 }),
    ...states.map((state) => drawState(graph, state)),
    ...arrows.toSorted((a, b) => Number(a.main) - Number(b.main)).map((arrow) => drawArrow(graph, arrow)),
    ...arrows.map((arrow) => drawLabel(graph, arrow)),
  ];
  const attributes = {
    xmlns: 'http://www.w3.org/2000/svg',
    class: 'chart',
    viewBox: `0 0 ${at({ x: width, y: height })}`,
    width,
    height,
    role: 'img',
    'aria-label': `The statechart of a ${graph.id}`,
  };
  return `${tag('svg', attributes, `\n${parts.filter(Boolean).join('\n')}\n`)}\n`;
}
