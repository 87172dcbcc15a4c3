import type { Fault } from './scenario.ts';

/** Something that may happen next. */
export interface Choice {
  readonly label: string;
  readonly fault?: Fault | undefined;
  /** The call whose result it hands over. That commutes with every other choice, unless the user's code follows it. */
  readonly resultOf?: string | undefined;
  /** Choices with one such key lead to the same state. */
  readonly leadsTo?: () => string | undefined;
  /** The choice can show nothing new once each of these has been tried, in whatever state. It is then not played. */
  readonly tries?: () => readonly string[];
  take(): unknown;
}

/** The one choice that paths leave out, since it happens whenever nothing else does. */
export const COMMIT = 'the store saves';

/** A cancel ends its Thread, so it does not count against `maxFaults`. */
export const costOf = ({ fault }: { readonly fault?: Fault | undefined }): number =>
  fault && fault !== 'cancel' ? 1 : 0;
