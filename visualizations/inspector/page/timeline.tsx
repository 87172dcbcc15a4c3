import { useEffect, useRef, useState } from 'preact/hooks';
import { counted, visible } from '../../wording.ts';
import { wordOfCall } from './badge.tsx';
import { duration, tokensText } from './format.ts';
import { moveBy } from './keys.ts';
import { isAtEnd } from './scroll.ts';
import type { Call, Request, Span } from './story.ts';

const ROW_HEIGHT = 24;
/** More than the pane can show. The other rows are only their height. */
const ROWS_DRAWN = 24;

interface Props {
  readonly rows: readonly (Request | Call)[];
  readonly chapter: number;
  readonly startAt: number;
  readonly endAt: number;
  /** The moment that has been scrubbed to. */
  readonly at: number | undefined;
  readonly selected: string | undefined;
  onSelect(key: string): void;
}

function remarkOf(row: Request | Call): string {
  const tries = row.kind === 'call' ? row.tries : row.errors.length + 1;
  const remark = row.kind === 'call' ? wordOfCall(row) : row.tokens && tokensText(row.tokens);
  return [remark, tries > 1 && `${tries} tries`].filter(Boolean).join(' · ');
}

export function Timeline({ rows, chapter, startAt, endAt, at, selected, onSelect }: Props) {
  const list = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const index = rows.findIndex(({ key }) => key === selected);
  const follows = useRef(true);
  useEffect(() => {
    const { current } = list;
    if (!current || (index < 0 && !follows.current)) return;
    const y = (index < 0 ? rows.length - 1 : index) * ROW_HEIGHT;
    current.scrollTop = Math.min(y, Math.max(current.scrollTop, y + ROW_HEIGHT - current.clientHeight));
  }, [index, index < 0 && rows.length]);

  const share = (ms: number): string => `${(100 * ms) / (endAt - startAt || 1)}%`;
  const bar = ({ phase, start, end = endAt }: Span) => (
    <i
      key={start}
      class={phase}
      title={`${phase}, ${duration(end - start)}`}
      style={{ left: share(start - startAt), width: share(end - start) }}
    />
  );
  const first = Math.max(0, Math.min(top - 4, rows.length - ROWS_DRAWN));
  return (
    <div
      ref={list}
      class="rows"
      role="listbox"
      tabIndex={0}
      aria-label={`Timeline of ${counted(rows.length, 'row')}`}
      aria-activedescendant={index < 0 ? undefined : `row-${index}`}
      onScroll={({ currentTarget }) => {
        follows.current = isAtEnd(currentTarget);
        setTop(Math.floor(currentTarget.scrollTop / ROW_HEIGHT));
      }}
      onKeyDown={(event) => {
        const row = rows[moveBy(event, index, rows.length) ?? -1];
        if (row) onSelect(row.key);
      }}
    >
      <div role="presentation" style={{ height: `${rows.length * ROW_HEIGHT}px` }}>
        {rows.slice(first, first + ROWS_DRAWN).map((row, offset) => {
          const spans = row.tracks.get(chapter)?.spans ?? [];
          const [begun] = spans;
          return (
            // biome-ignore lint/a11y/useKeyWithClickEvents: the list handles the keys
            <div
              key={row.key}
              id={`row-${first + offset}`}
              role="option"
              tabIndex={-1}
              aria-selected={row.key === selected}
              class={`row of-${row.kind} ${row.kind === 'call' ? wordOfCall(row) : ''}`}
              style={{ top: `${(first + offset) * ROW_HEIGHT}px`, '--depth': row.depth }}
              onClick={() => {
                onSelect(row.key);
                list.current?.focus();
              }}
            >
              <span class="clip">{visible(row.kind === 'call' ? row.tool : row.label || 'request')}</span>
              <span class="lane">
                {spans.map(bar)}
                {!begun && row.kind === 'call' && (
                  <code class="clip soft">{visible((row.edit ?? row.args).slice(0, 200))}</code>
                )}
                {at !== undefined && <u style={{ left: share(at - startAt) }} />}
              </span>
              <span class="time">{begun && duration((spans.at(-1)?.end ?? endAt) - begun.start)}</span>
              <span class="clip soft">{remarkOf(row)}</span>
            </div>
          );
        })}
      </div>
    </div>
  );
}
