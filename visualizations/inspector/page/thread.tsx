import { useMemo, useState } from 'preact/hooks';
import { counted } from '../../wording.ts';
import type { Entry, PageCommand, ThreadView } from '../protocol.ts';
import type { Send } from './actions.tsx';
import { Badge } from './badge.tsx';
import { ChartPane, type Focus } from './chart-pane.tsx';
import { duration, tokensText } from './format.ts';
import { useKeys } from './keys.ts';
import { Scrubber } from './scrubber.tsx';
import { ask, useFeed } from './server.ts';
import { type Call, outcomeOf, Story } from './story.ts';
import { Timeline } from './timeline.tsx';
import { Transcript } from './transcript.tsx';
import { Waiting } from './waiting.tsx';

const CARDS = 20;

const reveal = (tab: HTMLElement | null): void => void tab?.scrollIntoView({ block: 'nearest' });

/** The same array as before when nothing is new, so that nothing is worked out again. */
function merge(reply: ThreadView, { entries }: ThreadView): ThreadView {
  if (reply.from === 0) return reply;
  return { ...reply, entries: reply.entries.length === 0 ? entries : entries.concat(reply.entries) };
}

function captionOf(entry: Entry | undefined, story: Story): string {
  if (entry?.type !== 'transition') return 'Before the first transition';
  const owner = story.calls.get(entry.callId ?? entry.under ?? '');
  return owner ? `${owner.tool} · ${entry.id}` : entry.id;
}

function Heading({ view, call, send }: { view: ThreadView; call: Call | undefined; send: Send }) {
  const { agent, key, status, usage } = view.line;
  const [problem, setProblem] = useState<string>();
  const { isLeftOpen } = view;
  const cancel = (name: string, command: PageCommand) => (
    <button
      type="button"
      class="danger"
      onClick={() =>
        send(command).then(
          () => setProblem(undefined),
          (error) => setProblem(error.message),
        )
      }
    >
      {name}
    </button>
  );
  return (
    <header class="heading">
      <div>
        <h2>
          {agent} <Badge word={status} />
        </h2>
        <p class="soft">
          <code>{key}</code> · {counted(usage.requests, 'request')} · {counted(usage.toolCalls, 'call')} · tokens{' '}
          {tokensText(usage)}
        </p>
        {problem && <p class="problem">{problem}</p>}
      </div>
      {view.answersTo === 'run' &&
        call &&
        !outcomeOf(call) &&
        cancel('Cancel call', { type: 'cancelCall', id: call.key })}
      {(view.answersTo === 'run' || isLeftOpen) &&
        cancel(isLeftOpen ? 'Cancel Thread' : 'Cancel Run', { type: 'cancel' })}
    </header>
  );
}

function Thread({ view, problem, onMore }: { view: ThreadView; problem: string | undefined; onMore(): void }) {
  const { entries, line } = view;
  /** How many entries are shown. It is left out to follow the Thread live. */
  const [scrubbed, setScrubbed] = useState<number>();
  const [focus, setFocus] = useState<Focus>();
  const length = Math.min(scrubbed ?? Infinity, entries.length);
  const whole = useMemo(() => new Story(entries), [entries]);
  const story = useMemo(() => (length === entries.length ? whole : new Story(entries, length)), [whole, length]);
  const items = useMemo(() => story.items(), [story]);
  const index = story.chapters.length - 1;
  const rows = useMemo(
    () => whole.items().flatMap((item) => ('tracks' in item && item.tracks.has(index) ? item : [])),
    [whole, index],
  );
  useKeys({ l: () => setScrubbed(undefined), Escape: () => setFocus(undefined) });

  const send: Send = (command) => ask('command', { key: line.key }, { method: 'POST', body: JSON.stringify(command) });
  const select = (key: string | undefined): void => setFocus(key === undefined ? undefined : { id: key });
  const { stops = [], runId, startAt = 0, endAt = 0, end = 0 } = whole.chapters[index] ?? {};
  const isLast = index === whole.chapters.length - 1;
  const now = isLast && view.answersTo === 'run' ? Math.max(endAt, Date.now()) : endAt;
  const position = story.chapters[index]?.stops.length ?? 0;
  const moveTo = (to: number): void => {
    const opening = (whole.chapters[index - 1]?.end ?? 0) + 1;
    setScrubbed(to < stops.length ? (stops[to - 1] ?? opening) : isLast ? undefined : end);
  };

  return (
    <main class="thread">
      <div class="column">
        <Heading view={view} call={focus && whole.calls.get(focus.id)} send={send} />
        {problem && <p class="problem banner">{problem}</p>}
        <Transcript items={items} selected={focus?.id} onSelect={select} />
        <Waiting view={view} send={send} onMore={onMore} />
        <section class="timeline" aria-label="Timeline">
          <header class="bar">
            <nav class="tabs" aria-label="Runs">
              {whole.chapters.map((chapter, each) => (
                <button
                  key={each}
                  type="button"
                  title={chapter.runId}
                  ref={each === index ? reveal : undefined}
                  aria-pressed={each === index}
                  onClick={() => setScrubbed(each === whole.chapters.length - 1 ? undefined : chapter.end)}
                >
                  {chapter.title} <span class="soft">{chapter.status}</span>
                </button>
              ))}
            </nav>
            <span class="soft time">{runId ? duration(now - startAt) : 'A saved state keeps no timings'}</span>
          </header>
          <Timeline
            key={index}
            rows={rows}
            chapter={index}
            startAt={startAt}
            endAt={now}
            at={scrubbed === undefined || !runId ? undefined : entries[length - 1]?.at}
            selected={focus?.id}
            onSelect={select}
          />
          {runId && (
            <Scrubber
              unit="transition"
              position={position}
              length={stops.length}
              caption={captionOf(entries[(stops[position - 1] ?? 0) - 1], story)}
              onMove={moveTo}
            >
              <button
                type="button"
                title="l"
                aria-pressed={scrubbed === undefined}
                onClick={() => setScrubbed(undefined)}
              >
                Latest
              </button>
            </Scrubber>
          )}
        </section>
      </div>
      <ChartPane
        story={story}
        chapter={index}
        status={isLast ? line.status : undefined}
        focus={focus}
        onFocus={setFocus}
      />
    </main>
  );
}

export function ThreadPage({ threadKey }: { threadKey: string }) {
  const [limit, setLimit] = useState(CARDS);
  const { value, problem } = useFeed<ThreadView>({
    path: 'thread',
    query: { key: threadKey, limit },
    restMs: 100,
    resume: ({ edition, entries }) => ({ edition, from: entries.length }),
    merge,
  });
  if (!value) return <main class="empty">{problem}</main>;
  return <Thread view={value} problem={problem} onMore={() => setLimit(limit + CARDS)} />;
}
