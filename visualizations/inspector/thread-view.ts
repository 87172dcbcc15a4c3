import { isSameJson } from '../../src/base/json.ts';
import { isCancellable } from '../../src/runtime/run/mail.ts';
import { liveBodiesIn, owedUndos, stepsOf } from '../../src/thread/body.ts';
import { argsAt, type CallRef, recordAt, type Thread } from '../../src/thread/thread.ts';
import { momentOf } from './moment.ts';
import { type Need, needsOf, noticeOf, standingIn } from './needs.ts';
import type { MomentQuery, ThreadView } from './protocol.ts';
import type { Resumes } from './resumes.ts';
import type { Opened } from './threads.ts';

const UNREACHABLE =
  'This Run has ended and only your program has its state. To answer here, use agent.start() or give the agent a store.';

function openTools(thread: Thread): [string, number][] {
  const counts = new Map<string, number>();
  for (const { tool, step } of thread.openCalls().map(recordAt))
    if (!step) counts.set(tool, (counts.get(tool) ?? 0) + 1);
  return [...counts];
}

const undosIn = (thread: Thread): string[] =>
  liveBodiesIn(thread).flatMap((id) => owedUndos(stepsOf(thread, id)).map(({ step }) => step.name));

function withWritten(thread: Thread, need: Need): Need {
  if (need.kind !== 'approval') return need;
  const written = argsAt(thread.find(need.id) as CallRef);
  return isSameJson(written, need.args) ? need : { ...need, written };
}

/** `cards` is how many of the calls that need a person are sent. */
export function viewOfThread(opened: Opened, resumes: Resumes, query: MomentQuery, cards: number): ThreadView {
  const { line, answersTo, status, history } = opened;
  const [thread, now] = [history.latest, Date.now()];
  const needs = needsOf(thread, status, now);
  const isStored = answersTo === 'store';
  const notice = noticeOf(standingIn(thread, status, now), needs);
  const canGoOn = isStored && (notice !== undefined || status === 'failed');
  return {
    line,
    threadId: thread.id,
    owner: thread.owner,
    answersTo,
    needs: needs.slice(0, cards).map((need) => withWritten(thread, need)),
    needCount: needs.length,
    notice: !answersTo && needs.length > 0 ? UNREACHABLE : notice,
    refusal: resumes.refusalOf(thread.id, history.entries.at(-1)?.at ?? 0),
    resume: !canGoOn ? undefined : resumes.isOffered ? 'offered' : 'elsewhere',
    cancels: answersTo === 'run' || (isStored && isCancellable(thread, status)) ? openTools(thread) : undefined,
    undoes: undosIn(thread),
    moment: momentOf(opened, query, now),
  };
}
