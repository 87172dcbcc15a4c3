import type { ComponentChildren } from 'preact';
import { useKeys } from './keys.ts';

interface Props {
  /** What one position is, such as `transition`. */
  readonly unit: string;
  /** From 0, before the first, to `length`. */
  readonly position: number;
  readonly length: number;
  readonly caption: string;
  readonly children?: ComponentChildren;
  onMove(position: number): void;
}

export function Scrubber({ unit, position, length, caption, children, onMove }: Props) {
  const step = (by: number) => (): void => onMove(Math.max(0, Math.min(length, position + by)));
  useKeys({ '[': step(-1), ']': step(1) });
  return (
    <div class="scrubber bar">
      <button type="button" aria-label={`Previous ${unit}`} title="[" onClick={step(-1)}>
        ‹
      </button>
      <button type="button" aria-label={`Next ${unit}`} title="]" onClick={step(1)}>
        ›
      </button>
      <input
        type="range"
        aria-label={`The ${unit} shown`}
        aria-valuetext={caption}
        min={0}
        max={length}
        value={position}
        onInput={(event) => onMove(event.currentTarget.valueAsNumber)}
      />
      <span class="time">{`${position} / ${length}`}</span>
      <output class="clip" title={caption} aria-live="off">
        {caption}
      </output>
      {children}
    </div>
  );
}
