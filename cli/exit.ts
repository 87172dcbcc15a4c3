import type { ErrorCode, RunResult } from 'runchart';

export const EXIT = { ok: 0, failed: 1, refused: 2, suspended: 3, conflict: 4, cancelled: 130 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

const BY_ERROR: Partial<Record<ErrorCode, ExitCode>> = {
  conflict: EXIT.conflict,
  unknown_call: EXIT.conflict,
  lease_lost: EXIT.conflict,
  missing_dependency: EXIT.refused,
  store_failed: EXIT.failed,
  internal: EXIT.failed,
};

export const exitCodeOfRefusal = (code: ErrorCode): ExitCode => BY_ERROR[code] ?? EXIT.refused;

export function exitCodeOf({ status, error }: RunResult<unknown>): ExitCode {
  if (status === 'failed') return BY_ERROR[error.code] ?? EXIT.failed;
  return status === 'completed' ? EXIT.ok : EXIT[status];
}
