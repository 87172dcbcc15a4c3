import { useEffect, useState } from 'preact/hooks';
import type { Counterexample, Taker } from '../../../src/testing/report.ts';
import { marksOfPath } from '../../light.ts';
import { visible } from '../../wording.ts';
import { Chart, GRAPHS } from './chart.tsx';
import { Scrubber } from './scrubber.tsx';

const STEP_MS = 900;

/** Names repeat from one Thread to the next, so where there are several, each name begins with its Thread. */
function named({ id, call, run, thread }: { id: string } & Taker): { id: string } & Taker {
  const own = (name?: string): string => `Thread ${Number(thread) + 1}${name ? `: ${name}` : ''}`;
  if (thread === undefined) return { id, call, run };
  return call ? { id, call: own(call) } : { id, run: own(run) };
}

/** Plays the path to a failure, one choice at a time. */
export function Player({ failure, labels }: { failure: Counterexample; labels: boolean }) {
  const { message, steps, ran = [], replay } = failure;
  const [position, setPosition] = useState(steps.length);
  const [playing, setPlaying] = useState(false);
  const [chosen, setChosen] = useState<Taker>({});
  useEffect(() => {
    if (position === steps.length) setPlaying(false);
    const timer = playing ? setTimeout(() => setPosition(position + 1), STEP_MS) : undefined;
    return () => clearTimeout(timer);
  }, [playing, position]);

  const moveTo = (to: number, play = false): void => {
    setPosition(to);
    setPlaying(play);
    // A sub-agent's chart stays, so that its Run can be followed step by step.
    setChosen({ run: chosen.run });
  };
  const taken = steps.slice(0, position).flatMap((step) => step.transitions.map(named));
  const calls = taken.flatMap(({ call }) => call ?? []);
  const runs = taken.flatMap(({ run }) => run ?? []);
  const hasThreads = steps[0]?.transitions[0]?.thread !== undefined;
  const run = runs.find((name) => name === chosen.run) ?? (hasThreads ? runs.at(-1) : undefined);
  const call = chosen.call ?? calls.at(-1);
  const pathOf = ({ call, run }: Taker): string[] =>
    taken.filter((each) => each.call === call && each.run === run).map(({ id }) => id);
  const tabs = (kind: keyof Taker, names: (string | undefined)[], shown: string | undefined) =>
    [...new Set(names)].map((name) => (
      <button
        key={name}
        type="button"
        aria-pressed={name === shown}
        onClick={() => setChosen({ ...chosen, [kind]: name })}
      >
        {name ?? 'root'}
      </button>
    ));

  if (steps.length === 0) {
    return (
      <section class="path">
        <p class="problem">{message}</p>
      </section>
    );
  }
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
                  <pre>
                    {transitions
                      .map(named)
                      .map(({ id, run, call = run }) => (call ? `${call} · ${id}` : id))
                      .join('\n')}
                  </pre>
                )}
              </li>
            ))}
          </ol>
          <h3>{ran.length > 0 ? 'What ran' : 'Nothing ran'}</h3>
          <ol class="ran" aria-label="What ran">
            {ran.map((line, index) => (
              <li key={index}>{visible(line)}</li>
            ))}
          </ol>
          {replay && <h3>To play it again</h3>}
          {replay && <pre>{replay}</pre>}
        </section>
        <section class="chart-pane" aria-label="Run">
          <header class="bar">
            <h3>Run</h3>
            <nav class="tabs" aria-label="Runs">
              {runs.length > 0 && tabs('run', hasThreads ? runs : [undefined, ...runs], run)}
            </nav>
          </header>
          <Chart machine="run" marks={marksOfPath(GRAPHS.run, pathOf({ run }))} labels={labels} />
        </section>
        <section class="chart-pane" aria-label="Calls">
          <header class="bar">
            <h3>Call</h3>
            <nav class="tabs" aria-label="Calls">
              {tabs('call', calls, call)}
            </nav>
          </header>
          <Chart
            machine="tool-call"
            marks={call ? marksOfPath(GRAPHS['tool-call'], pathOf({ call })) : { taken: [] }}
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
