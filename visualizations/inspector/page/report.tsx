import { useState } from 'preact/hooks';
import type { MachineCoverage } from '../../../src/testing/report.ts';
import type { MachineName } from '../../graph.ts';
import { counted } from '../../wording.ts';
import type { PathReport, TitledReport } from '../protocol.ts';
import { Chart, LabelsSwitch } from './chart.tsx';
import { Player } from './player.tsx';

function Coverage({ machine, coverage, labels }: { machine: MachineName; coverage: MachineCoverage; labels: boolean }) {
  const { taken, missed } = coverage;
  const name = machine === 'run' ? 'Run' : 'Call';
  return (
    <section class="chart-pane" aria-label={`${name} coverage`}>
      <header class="bar">
        <h3>{name}</h3>
        <span class="legend taken">{taken.length} taken</span>
        <span class="legend missed">{missed.length} missed</span>
      </header>
      <Chart machine={machine} marks={coverage} labels={labels} />
      <ul class="trail" aria-label="Missed transitions">
        {missed.map((id) => (
          <li key={id}>{id}</li>
        ))}
      </ul>
    </section>
  );
}

function extentOf(report: PathReport): string[] {
  if ('seed' in report) return [counted(report.runs, 'random path'), `seed ${report.seed}`];
  const { complete, maxFaults, states, transitions } = report;
  return [
    counted(states, 'state'),
    counted(transitions, 'transition'),
    complete ? 'the search was complete' : 'a bound stopped the search',
    ...(maxFaults === undefined ? [] : [`paths with more than ${counted(maxFaults, 'fault')} were left out`]),
  ];
}

/** It opens on its first failure, if it has one. */
export function ReportPage({ title, report }: TitledReport) {
  const { failures, coverage } = report;
  const [chosen, setChosen] = useState(failures.length > 0 ? 0 : -1);
  const [labels, setLabels] = useState(false);
  const failure = failures[chosen];
  const tab = (index: number, name: string) => (
    <button key={index} type="button" aria-pressed={index === chosen} onClick={() => setChosen(index)}>
      {name}
    </button>
  );
  return (
    <main class="report">
      <header class="heading">
        <div>
          <h2>
            {title}{' '}
            <span class={`badge ${failures.length > 0 ? 'bad' : 'good'}`}>
              {failures.length > 0 ? counted(failures.length, 'failure') : 'every invariant holds'}
            </span>
          </h2>
          <p class="soft">{extentOf(report).join(' · ')}</p>
        </div>
      </header>
      <div class="bar">
        <nav class="tabs" aria-label="Parts of the report">
          {failures.map(({ invariant }, index) => tab(index, `✕ ${invariant}`))}
          {tab(-1, 'Coverage')}
        </nav>
        <LabelsSwitch labels={labels} onChange={setLabels} />
      </div>
      {failure ? (
        <Player key={chosen} failure={failure} labels={labels} />
      ) : (
        <div class="panes">
          <Coverage machine="run" coverage={coverage.run} labels={labels} />
          <Coverage machine="tool-call" coverage={coverage.call} labels={labels} />
        </div>
      )}
    </main>
  );
}
