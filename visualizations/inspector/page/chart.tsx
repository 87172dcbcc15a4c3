import { useEffect, useRef } from 'preact/hooks';
import runGraph from '../../charts/run.json';
import runOutline from '../../charts/run.outline.svg';
import runFull from '../../charts/run.svg';
import callGraph from '../../charts/tool-call.json';
import callOutline from '../../charts/tool-call.outline.svg';
import callFull from '../../charts/tool-call.svg';
import type { Graph, MachineName } from '../../graph.ts';
import { light, type Marks } from '../../light.ts';

export const GRAPHS = { run: runGraph, 'tool-call': callGraph } as unknown as Record<MachineName, Graph>;

const SVGS = {
  run: { outline: runOutline, full: runFull },
  'tool-call': { outline: callOutline, full: callFull },
};

/** An outline fits its pane. With labels, the chart has its own size and scrolls to the active state. */
export function Chart({ machine, marks, labels }: { machine: MachineName; marks: Marks; labels: boolean }) {
  const pane = useRef<HTMLElement>(null);
  useEffect(() => {
    const { current } = pane;
    const box = current?.querySelector(marks.state ? '.active:not(.nest)' : '.state.main');
    if (!current || !box) return;
    const [inner, outer] = [box.getBoundingClientRect(), current.getBoundingClientRect()];
    current.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 2);
  }, [machine, labels, marks.state]);
  return (
    <figure
      ref={pane}
      class={labels ? 'drawing labelled' : 'drawing'}
      aria-label={`Chart of the ${machine === 'run' ? 'Run' : 'call'}${marks.state ? `, in ${marks.state}` : ''}`}
      // A generated file, to which `light` adds only classes.
      dangerouslySetInnerHTML={{ __html: light(SVGS[machine][labels ? 'full' : 'outline'], GRAPHS[machine], marks) }}
    />
  );
}

export const LabelsSwitch = ({ labels, onChange }: { labels: boolean; onChange(labels: boolean): void }) => (
  <label class="switch">
    <input type="checkbox" checked={labels} onChange={() => onChange(!labels)} /> Labels
  </label>
);
