import { useState } from 'preact/hooks';
import { visible } from '../../wording.ts';
import type { Focus, Moment } from '../protocol.ts';
import { Chart, LabelsSwitch } from './chart.tsx';
import { clockTime } from './format.ts';

export function ChartPane({ moment, onFocus }: { moment: Moment; onFocus(focus: Focus | undefined): void }) {
  const [labels, setLabels] = useState(false);
  const { machine, marks, crumbs } = moment.chart;
  return (
    <section class="chart-pane" aria-label="Chart">
      <header class="bar">
        <nav class="tabs" aria-label="Charts">
          {crumbs.map(({ name, focus, isShown }, index) => (
            <button key={index} type="button" aria-pressed={isShown} onClick={() => onFocus(focus)}>
              {visible(name)}
            </button>
          ))}
        </nav>
        <LabelsSwitch labels={labels} onChange={setLabels} />
      </header>
      <Chart machine={machine} marks={marks} labels={labels} />
      <ol class="trail" aria-label="The journal, newest first">
        {moment.trail.map(({ seq, at, text }) => (
          <li key={seq} class="clip">{`${clockTime(at)}  ${visible(text)}`}</li>
        ))}
      </ol>
    </section>
  );
}
