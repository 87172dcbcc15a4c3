import type { RunchartError } from '../../base/errors.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import type { RunResult } from '../../define/result.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import type { LiveCall } from '../live/live.ts';
import { record } from './open-call.ts';

/** A sub-agent's Run that did not complete. */
export class Unfinished {
  /** Left out if it is suspended. */
  readonly error: RunchartError | undefined;

  constructor(error: RunchartError | undefined) {
    this.error = error;
  }
}

/** Starts a sub-agent, or goes on with it from its own transcript. It gives the output, or `Unfinished`. */
export async function runSubagent(call: LiveCall, { agent }: SubagentTool): Promise<unknown> {
  const { run, id } = call;
  const { scope } = call.link;
  const { thread } = run.workspace;
  const acknowledges = call.checked?.repeats;
  if (thread.subagent(id) === undefined)
    record(call, acknowledges?.length ? { type: 'subagent', id, acknowledges } : { type: 'subagent', id });
  const { messages = [], inbox = [] } = thread.subagent(id) ?? {};
  const input = messages.length + inbox.length > 0 ? { answers: [] } : (call.args as { prompt: string }).prompt;

  const subagent = run.startSubagent(call, blueprintFor(agent), input);
  call.subagent = subagent;
  // A listener may have cancelled the call while the sub-agent was starting.
  if (scope.isOver) subagent.link.send({ type: 'cancel' });
  const ended = subagent.tally.handle.result;
  run.resources.finishFirst(ended);
  const { status, output, error } = await ended.catch((error) => ({ error }) as RunResult<unknown>);
  call.subagent = undefined;
  return status === 'completed' ? output : new Unfinished(error);
}
