// A store gets a reply only once it is whole. While a page in another process watches, the text so far goes to it as notes.
import { DRAFTS, inStore, parsePart } from '../../store/layout.ts';
import { wasWrittenBy } from '../../store/lease.ts';
import type { Found } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import { type Change, Reply } from './reply.ts';
import type { Running } from './running.ts';
import type { Step } from './turns.ts';

const WANTED = `${DRAFTS}wanted`;
const POST_EVERY_MS = 200;
/** A Run that nobody else watches costs one small read in this many of those. */
const LOOK_EVERY = 5;

const isDraft = ({ type }: Change): boolean => ['text', 'reasoning', 'arguments', 'retry'].includes(type);
const isUnfinished = (step: Step): boolean => step.every((part) => part.type !== 'call');

/** Asks whichever process has the Thread for its drafts. */
export async function wantDrafts({ backend }: Store, { row, notes }: Found): Promise<void> {
  if (notes.some(([key]) => key === WANTED)) return;
  await inStore(`follow Thread '${row.threadId}'`, () => backend.post(row.threadId, [WANTED, 'true']));
}

/** The stored steps of the latest turn, and then what its Run has written since. */
export function withDraft(steps: readonly Step[], { row, notes }: Found): readonly Step[] {
  const reply = new Reply(steps);
  const drafts = notes.filter(([key]) => key.startsWith(DRAFTS) && wasWrittenBy(row, key.split('/')[2]));
  for (const part of drafts.sort(([a], [b]) => (a < b ? -1 : 1)))
    for (const change of parsePart<Change[]>(part)) if (change.step === steps.length) reply.apply(change);
  return reply.steps;
}

/** Posts a Run's drafts from when they are wanted, or its own browser has gone and may come back to another process. */
export async function shareDrafts({ backend }: Store, running: Running): Promise<void> {
  const { threadId, runId } = running.run;
  let unposted: Change[] | undefined;
  let [ticks, posts, isBusy] = [0, 0, false];

  async function begin(): Promise<void> {
    const step = running.reply.steps.at(-1);
    if (!step || !isUnfinished(step)) return;
    if (!running.abandoned) {
      if (++ticks % LOOK_EVERY !== 0) return;
      if (!(await backend.read(threadId, { from: WANTED, to: `${WANTED}-` }))?.parts.length) return;
    }
    const { steps } = running.reply;
    unposted =
      steps.length > 0 ? [...new Reply().changesIn(steps.length - 1, steps.at(-1) as Step)].filter(isDraft) : [];
    running.watch((change) => isDraft(change) && unposted?.push(change));
  }

  async function tick(): Promise<void> {
    if (!unposted) await begin();
    if (!unposted?.length) return;
    const key = `${DRAFTS}${runId}/${String(++posts).padStart(8, '0')}`;
    await backend.post(threadId, [key, JSON.stringify(unposted.splice(0))]);
  }

  let timer: NodeJS.Timeout | undefined;
  // After a failure nothing more is posted, since the text would have a gap.
  const failed = new Promise<never>((_, reject) => {
    timer = setInterval(() => {
      if (isBusy) return;
      isBusy = true;
      inStore(`share a reply of Thread '${threadId}'`, tick).then(() => (isBusy = false), reject);
    }, POST_EVERY_MS).unref();
  });
  await Promise.race([failed, running.run.result]).finally(() => clearInterval(timer));
}
