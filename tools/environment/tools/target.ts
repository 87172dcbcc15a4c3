import type { Environment } from 'runchart';

/** The file that a call works on. */
export interface Target {
  readonly environment: Environment;
  /** Canonical, and the very path that the policy saw. */
  readonly path: string;
}
