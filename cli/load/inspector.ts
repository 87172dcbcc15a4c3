import type { Agent } from 'runchart';
import type { Inspector, InspectorOptions } from 'runchart/inspect';
import { closeAtExit } from '../perform.ts';
import { interrupted } from '../terminal/interrupts.ts';
import { note } from '../terminal/print.ts';
import type { Decide } from '../terminal/questions.ts';

/** An inspector that stops when the command ends. The caller prints its URL. */
export async function openInspector(options: InspectorOptions): Promise<Inspector> {
  const page = (await import('runchart/inspect')).inspector({ ...options, onListen() {} });
  closeAtExit(() => page.stop());
  return page;
}

/** The agent with this inspector, in place of one of its own. */
export function watchedBy<Output>(page: Inspector | undefined, agent: Agent<Output>): Agent<Output> {
  if (!page) return agent;
  const others = agent.config.plugins?.filter(({ id }) => id !== page.id) ?? [];
  return agent.with({ plugins: [...others, page] });
}

export const leaveToInspector: Decide = async ({ tool }) => {
  note(`${tool} waits for an answer in the inspector.`, 'yellow');
  return undefined;
};

export async function serveUntilInterrupted(): Promise<void> {
  const stopped = interrupted();
  note('The inspector stays open until Ctrl-C.', 'dim');
  await stopped;
}
