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

export const leaveToInspector: Decide = async ({ tool }) => {
  note(`${tool} waits for an answer in the inspector.`, 'yellow');
  return undefined;
};

export async function serveUntilInterrupted(): Promise<void> {
  const stopped = interrupted();
  note('The inspector stays open until Ctrl-C.', 'dim');
  await stopped;
}
