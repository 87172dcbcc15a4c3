import { useEffect, useRef, useState } from 'preact/hooks';
import { counted, visible } from '../../wording.ts';
import type { Listing, ThreadLine, TitledReport } from '../protocol.ts';
import { Badge } from './badge.tsx';
import { ago } from './format.ts';
import { useKeys } from './keys.ts';
import { ReportPage } from './report.tsx';
import { ask, useFeed } from './server.ts';
import { ThreadPage } from './thread.tsx';

const PAGE = 100;
const KEYS = { 'j k': 'Threads', '/': 'search', w: 'waiting', '[ ]': 'scrub', l: 'latest' };

const linkTo = (kind: 'thread' | 'report', id: string): string => `#${new URLSearchParams({ [kind]: id })}`;

function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  return hash;
}

function ServedReport({ id }: { id: string }) {
  const [report, setReport] = useState<TitledReport | Error>();
  useEffect(() => void ask<TitledReport>('report', { id }).then(setReport, setReport), [id]);
  return !report || report instanceof Error ? <main class="empty">{report?.message}</main> : <ReportPage {...report} />;
}

/** Only the open Thread is a tab stop, or the rest of the page would be a hundred presses away. */
function ThreadLink({ line, isOpen }: { line: ThreadLine; isOpen: boolean }) {
  const { key, agent, updatedAt, pendingCount, waitingTool } = line;
  return (
    <a href={linkTo('thread', key)} aria-current={isOpen} tabIndex={isOpen ? 0 : -1}>
      <b class="clip">{agent}</b>
      <Badge word={line.word} />
      <span class="clip soft">
        {waitingTool && `${visible(waitingTool)}${pendingCount > 1 ? ` +${pendingCount - 1}` : ''} · `}
        {visible(key)}
      </span>
      <span class="soft time">{ago(updatedAt)}</span>
    </a>
  );
}

export function App() {
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const { value, problem = value?.problem } = useFeed<Listing>('threads', { search, limit }, 400);
  const { exact, threads = [], reports = [], total = 0, waiting = 0, isPartial } = value ?? {};
  const hash = useHash();
  const { thread, report } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  const lines = exact ? [exact, ...threads] : threads;
  const links = [...reports.map(([id]) => linkTo('report', id)), ...lines.map(({ key }) => linkTo('thread', key))];
  const nav = useRef<HTMLElement>(null);

  // The choice is made once: the page must not change Threads under someone who is about to approve.
  useEffect(() => {
    if (!hash && links[0]) location.replace(links[0]);
  }, [hash, links[0]]);
  useEffect(() => {
    const link = nav.current?.querySelector<HTMLElement>('[aria-current=true]');
    if (document.activeElement?.matches('.sidebar a')) link?.focus();
    link?.scrollIntoView({ block: 'nearest' });
  }, [hash]);
  useEffect(() => {
    document.title = waiting > 0 ? `(${waiting}) runchart` : 'runchart';
  }, [waiting]);

  const move = (by: number) => (): void => {
    const link = links[links.indexOf(location.hash) + by];
    if (link) location.assign(link);
  };
  useKeys({ j: move(1), k: move(-1), '/': () => nav.current?.querySelector('input')?.focus() });
  // The list on the screen may still be that of an earlier keystroke.
  async function openBest(text: string): Promise<void> {
    const found = await ask<Listing>('threads', { search: text, limit: 1 }).catch(() => undefined);
    const best = found?.exact ?? found?.threads[0];
    if (best) location.assign(linkTo('thread', best.key));
  }
  const group = (title: string, count: number | string, lines: readonly ThreadLine[]) =>
    lines.length > 0 && [
      <h2 key={title}>
        {title} <span class="soft">{count}</span>
      </h2>,
      ...lines.map((line) => <ThreadLink key={linkTo('thread', line.key)} line={line} isOpen={line.key === thread} />),
    ];

  return (
    <div class="app">
      <nav
        ref={nav}
        class="sidebar"
        aria-label="Threads"
        onKeyDown={(event) => {
          const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
          if (by) move(by)();
          if (by) event.preventDefault();
        }}
      >
        <h1>
          runchart <span class="soft">inspector</span>
        </h1>
        <input
          type="search"
          aria-label="Search Threads"
          placeholder="Id, agent, status or waiting tool"
          onInput={(event) => setSearch(event.currentTarget.value)}
          onKeyDown={(event) => event.key === 'Enter' && openBest(event.currentTarget.value)}
        />
        {problem && <p class="problem">{problem}</p>}
        <div class="links">
          {reports.length > 0 && <h2>Reports</h2>}
          {reports.map(([id, title]) => (
            <a key={id} href={linkTo('report', id)} aria-current={id === report}>
              <b class="clip">{title}</b>
            </a>
          ))}
          {exact && group('This id', '', [exact])}
          {group('Waiting for you', waiting, threads.slice(0, waiting))}
          {group('Threads', `${(total - waiting).toLocaleString('en')}${isPartial ? '+' : ''}`, threads.slice(waiting))}
          {search && lines.length === 0 && <p class="soft">No Thread matches.</p>}
          {(total > threads.length || (search && isPartial)) && (
            <button type="button" onClick={() => setLimit(limit + PAGE)}>
              {isPartial ? 'More Threads' : counted(total - threads.length, 'more Thread')}
            </button>
          )}
        </div>
        <footer class="soft">
          {Object.entries(KEYS).map(([keys, name]) => (
            <span key={keys}>
              <kbd>{keys}</kbd> {name}
            </span>
          ))}
        </footer>
      </nav>
      {thread !== undefined && <ThreadPage key={thread} threadKey={thread} />}
      {thread === undefined && report !== undefined && <ServedReport key={report} id={report} />}
      {thread === undefined && report === undefined && (
        <main class="empty">{value && 'No Threads yet. They appear here as soon as a Run starts.'}</main>
      )}
    </div>
  );
}
