import type { Ending } from '../../../machines/domain.ts';
import type { RunchartError } from '../../base/errors.ts';
import type { CallResult, RunResult } from '../../define/result.ts';
import type { Run } from '../../define/run.ts';
import { addUsage, NO_USAGE, type Usage } from '../../thread/format.ts';

/** What a Run's result is made of. */
export class Tally {
  /** The Thread's usage, or a sub-agent's, when this Run took it. What has been added since is this Run's. */
  usageBefore: Usage | undefined;
  /** The calls that ended in this Run, each with its index in the transcript. */
  readonly ended: [index: number, call: CallResult][] = [];
  /** The calls whose end has not been told because they have steps to undo first, each with what was thrown. */
  undoing: Map<string, unknown> | undefined;
  stopWatching: (() => void) | undefined;
  text = '';
  output: unknown;
  /** Why the last request failed, or the last output was rejected. */
  lastFailure: RunchartError | undefined;
  /** Set from the moment that the Run begins to end. */
  ending: Ending | undefined;
  result: RunResult<unknown> | undefined;
  handle!: Run<unknown>;

  usageSince(now: Usage): Usage {
    return this.usageBefore ? addUsage(now, this.usageBefore, -1) : NO_USAGE;
  }
}
