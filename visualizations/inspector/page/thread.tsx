import { useState } from 'preact/hooks';
import { visible } from '../../wording.ts';
import type { Focus, ThreadView } from '../protocol.ts';
import type { Send } from './actions.tsx';
import { ChartPane } from './chart-pane.tsx';
import { duration } from './format.ts';
import { Heading } from './heading.tsx';
import { useKeys } from './keys.ts';
import { Scrubber } from './scrubber.tsx';
import { SentDialog } from './sent.tsx';
import { ask, useFeed } from './server.ts';
import { Timeline } from './timeline.tsx';
import { Transcript } from './transcript.tsx';
import { Waiting } from './waiting.tsx';

const CARDS = 20;

export function ThreadPage({ threadKey: key }: { threadKey: string }) {
  // Each of these three is left out to follow the end: of the journal, the transcript and the timeline.
  const [at, setAt] = useState<number>();
  const [item, setItem] = useState<number>();
  const [row, setRow] = useState<number>();
  const [focus, setFocus] = useState<Focus>();
  const [cards, setCards] = useState(CARDS);
  const [opened, setOpened] = useState<string>();
  const query = { key, at, item, row, focus: focus?.key, inside: focus?.inside, cards };
  const { value: view, problem } = useFeed<ThreadView>('thread', query, 100);

  const travel = (to: number | undefined): void => {
    setAt(to === undefined || to >= (view?.moment.length ?? 0) ? undefined : Math.max(1, to));
    if (focus) return;
    setItem(undefined);
    setRow(undefined);
  };
  useKeys({ l: () => travel(undefined), ...(opened === undefined && { Escape: () => setFocus(undefined) }) });
  if (!view) return <main class="empty">{problem}</main>;

  const { moment } = view;
  const { runs, run, ms } = moment.timeline;
  const send: Send = (command) => ask('command', { key }, { method: 'POST', body: JSON.stringify(command) });
  const select = (key: string | undefined): void => setFocus(key === undefined ? undefined : { key });
  return (
    <main class="thread">
      <div class="column">
        <Heading view={view} selected={focus?.key} send={send} />
        {problem && <p class="problem banner">{problem}</p>}
        {moment.at < moment.length && (
          <p class="notice banner">
            This is the Thread as it was after entry {moment.at} of {moment.length}.
          </p>
        )}
        <Transcript
          moment={moment}
          from={item}
          onFrom={setItem}
          selected={focus?.key}
          onSelect={select}
          onOpen={setOpened}
        />
        <Waiting view={view} send={send} onMore={() => setCards(cards + CARDS)} />
        <section class="timeline" aria-label="Timeline">
          <header class="bar">
            <nav class="tabs" aria-label="Runs">
              {runs.map(({ number, runId, status, last }) => (
                <button
                  key={number}
                  type="button"
                  title={runId}
                  aria-pressed={number === run}
                  onClick={() => travel(number === runs.at(-1)?.number ? undefined : last)}
                >
                  Run {number} <span class="soft">{status}</span>
                </button>
              ))}
            </nav>
            <span class="soft time">{run > 0 ? duration(ms) : 'The journal has no Run up to here'}</span>
          </header>
          <Timeline moment={moment} from={row} onFrom={setRow} selected={focus?.key} onSelect={select} />
          <Scrubber
            unit="entry"
            position={at ?? moment.length}
            length={moment.length}
            caption={visible(moment.trail[0]?.text ?? '')}
            onMove={travel}
          >
            <button type="button" title="l" aria-pressed={at === undefined} onClick={() => travel(undefined)}>
              Latest
            </button>
          </Scrubber>
        </section>
      </div>
      <ChartPane moment={moment} onFocus={setFocus} />
      {opened !== undefined && <SentDialog threadKey={key} of={opened} onClose={() => setOpened(undefined)} />}
    </main>
  );
}
