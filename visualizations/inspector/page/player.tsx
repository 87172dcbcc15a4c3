import { useEffect, useState } from 'preact/hooks';
import type { Counterexample } from '../../../src/testing/report.ts';
import { marksOfPath } from '../../light.ts';
import { Chart, GRAPHS } from './chart.tsx';
import { Scrubber } from './scrubber.tsx';

const STEP_MS = 900;

/** Plays the path to a failure, one choice at a time. */
export function Player({ failure: { message, steps, replay }, labels }: { failure: Counterexample; labels: boolean }) {
  const [position, setPosition] = useState(steps.length);
  const [playing, setPlaying] = useState(false);
  const [chosenCall, setChosenCall] = useState<string>();
  useEffect(() => {
    if (position === steps.length) setPlaying(false);
    const timer = playing ? setTimeout(() => setPosition(position + 1), STEP_MS) : undefined;
    return () => clearTimeout(timer);
  }, [playing, position]);

  const moveTo = (to: number, play = false): void => {
    setPosition(to);
    setPlaying(play);
    setChosenCall(undefined);
  };
  const taken = steps.slice(0, position).flatMap((step) => step.transitions);
  const calls = taken.flatMap(({ call }) => call ?? []);
  const call = chosenCall ?? calls.at(-1);
  const pathOf = (name: string | undefined): string[] => taken.filter((each) => each.call === name).map(({ id }) => id);

  return (
    <>
      <div class="panes">
        <section class="path" aria-label="Failing path">
          <p class="problem">{message}</p>
          <ol>
            {steps.map(({ choice, transitions }, index) => (
              <li key={index} class={index < position ? '' : 'soft'}>
                <button type="button" aria-current={index + 1 === position} onClick={() => moveTo(index + 1)}>
                  {choice}
                </button>
                {index + 1 === position && (
                  <pre>{transitions.map(({ id, call }) => (call ? `${call} · ${id}` : id)).join('\n')}</pre>
                )}
              </li>
            ))}
          </ol>
          {replay && <h3>To play it again</h3>}
          {replay && <pre>{replay}</pre>}
        </section>
        <section class="chart-pane" aria-label="Run">
          <header class="bar">
            <h3>Run</h3>
          </header>
          <Chart machine="run" marks={marksOfPath(GRAPHS.run, pathOf(undefined))} labels={labels} />
        </section>
        <section class="chart-pane" aria-label="Calls">
          <header class="bar">
            <h3>Call</h3>
            <nav class="tabs" aria-label="Calls">
              {[...new Set(calls)].map((name) => (
                <button key={name} type="button" aria-pressed={name === call} onClick={() => setChosenCall(name)}>
                  {name}
                </button>
              ))}
            </nav>
          </header>
          <Chart
            machine="tool-call"
            marks={call ? marksOfPath(GRAPHS['tool-call'], pathOf(call)) : { taken: [] }}
            labels={labels}
          />
        </section>
      </div>
      <Scrubber
        unit="step"
        position={position}
        length={steps.length}
        caption={steps[position - 1]?.choice ?? 'Before the first step'}
        onMove={moveTo}
      >
        <button type="button" onClick={() => moveTo(position === steps.length ? 0 : position, !playing)}>
          {playing ? 'Pause' : 'Play'}
        </button>
      </Scrubber>
    </>
  );
}
