// A read may start while its reply still streams. Until that reply is in history the call has no place there, so it
// works on a scratch Thread of its own, and its facts and events are kept back.
import { parseExactly } from '../../model/reply.ts';
import type { Content, ToolDeclaration } from '../../model/spec.ts';
import { apply } from '../../thread/apply.ts';
import { sealedId } from '../../thread/call-id.ts';
import { Thread } from '../../thread/thread.ts';
import type { LiveCall, LiveRun } from '../live/live.ts';
import { liveCallOf, openCallOf } from './open-call.ts';

type ToolCall = Extract<Content, { type: 'tool-call' }>;

const NONE: readonly never[] = [];

/** Whether nothing after this call may start early: it acts or is exclusive, or may for all that is known. */
export function isBarrier({ workspace }: LiveRun, { toolName }: ToolCall): boolean {
  const traits = workspace.bound.catalog.entries.get(toolName)?.traits;
  return traits === undefined || traits.acts || traits.exclusive;
}

/** Offers the chart a call that is no barrier, unless it is sure to wait or to be refused. */
export function offerEarly(run: LiveRun, part: ToolCall, offered: readonly ToolDeclaration[]): void {
  const { world, threadId } = run.setup;
  const entry = run.workspace.bound.catalog.entries.get(part.toolName);
  const { input, problem } = parseExactly(part.input);
  if (entry?.tool.kind !== 'function' || entry.traits.needsCredentials || problem) return;
  if (!offered.some(({ name }) => name === part.toolName)) return;

  const subject = { tool: entry.tool.name, toolId: entry.id };
  const id = sealedId(world.newId('call'), threadId, subject, input);
  const scratch = new Thread(threadId);
  const content = [{ type: 'tool-call', toolCallId: id, toolName: subject.tool, input } as const];
  apply(scratch, { type: 'reply', content, calls: [{ id, ...subject, part: 0 }], finish: 'stop' });
  const call = liveCallOf(run, { transcript: scratch.root, index: 0 }, entry);
  call.early = { part, scratch, facts: [], state: run.early[0]?.early?.state ?? new Map() };
  run.early = [...run.early, call];
  run.reporter.holdBack(id);
  run.link.scope.report({ type: 'call.arrived', call: openCallOf(scratch, call, entry.traits, world.random()) });
}

/** The id of the call that has started for this part of the finished reply, if one has. */
export const earlyIdOf = (run: LiveRun, part: ToolCall): string | undefined =>
  run.early.find(({ early, link }) => early?.part === part && link.actor)?.id;

export function discard(call: LiveCall): void {
  call.link.scope.abort();
  call.run.calls.delete(call.id);
}

/** Forgets the last request's calls. Those that the chart had no slot for never got an actor to end them. */
export function forgetEarly(run: LiveRun): void {
  for (const call of run.early) if (call.early && !call.link.actor) discard(call);
  run.early = NONE;
}
