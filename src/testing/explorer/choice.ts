import type { Fault } from './scenario.ts';

/** Something that may happen next. */
export interface Choice {
  readonly label: string;
  readonly fault?: Fault | undefined;
  /** Whose work it moves on. Choices of two owners commute, if neither of them runs any of the user's code. */
  readonly owner?: string | undefined;
  /** Choices with one such key lead to the same state. */
  readonly leadsTo?: () => string;
  /** The choice can show nothing new once each of these has been tried, in whatever state. */
  readonly tries?: () => readonly string[] | undefined;
  take(): unknown;
}

/** The one choice that paths leave out, since it happens whenever nothing else does. */
export const COMMIT = 'the store saves';

/** A cancel ends its Thread, so it does not count against `maxFaults`. */
export const costOf = ({ fault }: { readonly fault?: Fault | undefined }): number =>
  fault && fault !== 'cancel' ? 1 : 0;
