import type { Agent, Answer, Bindings, CallResult, RunResult } from 'runchart';
import { TEST_COMMAND } from './agent.ts';

/**
 * Runs a task with nobody to ask. A command that timed out may have done anything, so it asks before it runs again.
 * This host knows that the tests are safe to repeat, and refuses whatever else would need a person.
 */
export async function runUnattended(
  agent: Agent,
  prompt: string,
  bindings: Bindings,
  onCall: (call: CallResult) => void,
): Promise<RunResult> {
  let run = agent.stream(prompt, { bindings });
  for (;;) {
    for await (const event of run) if (event.type === 'call-end') onCall(event.call);
    const result = await run.result;
    if (result.status !== 'suspended') return result;
    const answers = result.pending.map(
      ({ id, tool, args }): Answer =>
        tool === 'shell' && args.command === TEST_COMMAND
          ? { type: 'approve', id }
          : { type: 'deny', id, reason: 'Nobody is here to approve it.' },
    );
    run = agent.stream({ answers }, { state: result.state, bindings });
  }
}
