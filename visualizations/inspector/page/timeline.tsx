import { useEffect, useState } from 'preact/hooks';
import { counted, visible } from '../../wording.ts';
import type { Moment, Row, Span } from '../protocol.ts';
import { duration, usageText } from './format.ts';
import { moveBy } from './keys.ts';
import { LongList } from './long-list.tsx';

interface Props {
  readonly moment: Moment;
  readonly from: number | undefined;
  readonly selected: string | undefined;
  onFrom(from: number | undefined): void;
  onSelect(key: string): void;
}

const remarkOf = ({ word, tries, usage }: Row): string =>
  [word, tries > 1 && `${tries} tries`, usage && usageText(usage)].filter(Boolean).join(' · ');

export function Timeline({ moment, from, selected, onFrom, onSelect }: Props) {
  const { rows, ms, elapsed } = moment.timeline;
  /** The row that a key asked for, until it has been fetched. */
  const [wanted, setWanted] = useState<number>();
  const offset = rows.items.findIndex(({ key }) => key === selected);
  const index = offset < 0 ? moment.selected.row : rows.from + offset;
  const arrived = wanted === undefined ? undefined : rows.items[wanted - rows.from];
  useEffect(() => {
    if (!arrived) return;
    onSelect(arrived.key);
    setWanted(undefined);
  }, [arrived?.key]);

  const share = (part: number): string => `${(100 * part) / (ms || 1)}%`;
  const bar = ({ phase, start, end }: Span, at: number) => (
    <i
      key={at}
      class={phase}
      title={`${phase}, ${duration(end - start)}`}
      style={{ left: share(start), width: share(end - start) }}
    />
  );
  return (
    <LongList
      class="rows"
      role="listbox"
      tabIndex={0}
      aria-label={`Timeline of ${counted(rows.count, 'row')}`}
      aria-activedescendant={index < 0 ? undefined : `row-${index}`}
      slice={rows}
      guess={24}
      reveal={wanted ?? index}
      from={from}
      onFrom={onFrom}
      onKeyDown={(event) => setWanted(moveBy(event, wanted ?? index, rows.count) ?? wanted)}
    >
      {(row, at) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the list handles the keys
        <div
          key={row.key}
          id={`row-${at}`}
          role="option"
          tabIndex={-1}
          aria-selected={row.key === selected}
          class={`row of-${row.kind} ${row.word ?? ''}`}
          style={{ '--depth': row.depth }}
          onClick={({ currentTarget }) => {
            onSelect(row.key);
            currentTarget.parentElement?.focus();
          }}
        >
          <span class="clip">{visible(row.label)}</span>
          <span class="lane">
            {row.spans.map(bar)}
            {elapsed < ms && <u style={{ left: share(elapsed) }} />}
          </span>
          <span class="time">{row.spans[0] && duration((row.spans.at(-1)?.end ?? 0) - row.spans[0].start)}</span>
          <span class="clip soft" title={remarkOf(row)}>
            {remarkOf(row)}
          </span>
        </div>
      )}
    </LongList>
  );
}
