import type { Command } from '../../../machines/domain.ts';
import type { LiveRun } from '../live/live.ts';

/**
 * A listener, or a step's own function, may send a command from inside a transition. A Run waits for a call that is in
 * the middle of one, but it does not know a body's steps and would end them under their feet. So with steps about, a
 * command waits until the stack is empty.
 */
export function sendCommand({ workspace, link }: LiveRun, command: Command): void {
  if (workspace.isOpen && workspace.thread.bodies) queueMicrotask(() => link.send(command));
  else link.send(command);
}
