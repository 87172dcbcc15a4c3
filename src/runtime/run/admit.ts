// Whether input may enter a Thread: for a Run, a sub-agent and `agent.answer` alike. A live Run's commands get the same checks.
import { type Awaitable, andThen } from '../../base/awaitable.ts';
import { isA, RunchartError } from '../../base/errors.ts';
import { unguarded } from '../../store/session.ts';
import type { ApprovalWait, ClientWait } from '../../thread/format.ts';
import type { UserPart } from '../../thread/messages.ts';
import { recordIn } from '../../thread/step.ts';
import { type CallRef, callAt, hasOpenStep, pathTo, recordAt, waitOf } from '../../thread/thread.ts';
import { unknownCallsIn } from '../../thread/view.ts';
import { abandonCall } from '../call/abandon.ts';
import { entryFor } from '../call/entry-for.ts';
import { recordLate } from '../call/late.ts';
import { newWaitId } from '../call/wait.ts';
import { PROMPTED, shortReason } from '../call/wording.ts';
import type { Accepted, Admission, Arrears, Input } from '../live/intake.ts';
import type { RunBase } from '../live/live.ts';
import { checkAnswers, checkResumable, recordAnswer } from './answers.ts';
import { callsPending, checkPrompt } from './prompts.ts';

const NONE: readonly never[] = [];
const idOf = (ref: CallRef): string => recordAt(ref).id;

/** The open calls that a new prompt closes: all but those that have an answer, or a sub-agent that has one. */
export function closedByPrompt(open: readonly CallRef[], accepted: readonly Accepted[]): CallRef[] {
  const answered = [...open.filter((ref) => waitOf(recordAt(ref))?.answer), ...accepted.map(({ ref }) => ref)];
  const kept = new Set(answered.flatMap(pathTo).map(idOf));
  // A step goes with its call, and a call that is undoing its steps is left to finish that.
  return open.filter((ref) => !kept.has(idOf(ref)) && !recordAt(ref).step && !recordAt(ref).unwinding);
}

export const newCallUnguarded = (): RunchartError =>
  unguarded(
    'The model made a new call that acts, and it was not run.',
    "A tool that changes nothing says so with `idempotency: 'read-only'`.",
  );

/** Each process would give a keyed call of the pause the same key, so only a call that is unsafe to repeat needs a guard. */
function checkGuard(run: RunBase, goingOn: readonly CallRef[], accepted: readonly Accepted[]): void {
  const approved = new Set(accepted.filter(({ saved }) => saved.type === 'approve').map(({ ref }) => idOf(ref)));
  for (const ref of goingOn) {
    const record = recordAt(ref);
    if (record.step) continue;
    const hasBegun = run.workspace.thread.body(record.id) !== undefined;
    const isFresh =
      record.phase === 'active' && !record.problem && !record.started && !run.workspace.thread.subagent(record.id);
    const idempotency = (isFresh || hasBegun || approved.has(record.id)) && (entryFor(run, ref)?.idempotency ?? 'none');
    if (idempotency === 'key' && run.workspace.session.hasDiverged) throw newCallUnguarded();
    if (idempotency !== 'none' && idempotency !== 'steps') continue;
    throw unguarded(
      `The call ${record.id} to '${record.tool}' is unsafe to repeat, so nothing was run.`,
      'A tool that is safe to run twice says so with `idempotency`.',
    );
  }
}

async function checkOpenCalls(
  run: RunBase,
  input: Input,
  arrears: Arrears,
  prompt: Admission['prompt'],
): Promise<Admission> {
  const { thread, transcript, session } = run.workspace;
  const accepted = await checkAnswers(run, input.answers, arrears.results, true);
  const open = thread.openCalls(transcript);
  const closed = prompt ? closedByPrompt(open, accepted) : NONE;
  if (run.setup.options.onPrompt === 'refuse' && closed.some((ref) => waitOf(recordAt(ref)))) throw callsPending();

  const isClosed = new Set(closed.map(idOf));
  const isAnswered = new Set(accepted.map(({ ref }) => idOf(ref)));
  const goingOn = open.filter((ref) => !isClosed.has(idOf(callAt(ref))));
  const returned: [CallRef, string][] = [];
  for (const ref of goingOn) {
    if (isAnswered.has(idOf(ref))) continue;
    // An answer that was saved while its tool's schema was not at hand may be invalid.
    await checkResumable(run, ref).catch((error) => {
      if (!isA(error, RunchartError) || error.code !== 'invalid_answer') throw error;
      returned.push([ref, `The last answer was not used, because the call ${error.cause}.`]);
    });
  }
  if (!session.isGuarded) checkGuard(run, goingOn, accepted);
  return { accepted, arrears, returned, closed, prompt };
}

/** Holds input against the Thread. It changes nothing: everything that can refuse comes before the first fact. */
export function admit(run: RunBase, input: Input, arrears: Arrears): Awaitable<Admission> {
  const { transcript } = run.workspace;
  const { options, threadId } = run.setup;
  if (
    input.prompt &&
    options.promptId !== undefined &&
    transcript.marks.some(({ promptId }) => promptId === options.promptId)
  )
    throw new RunchartError('conflict', `Thread '${threadId}' has had the prompt with this \`promptId\` already.`);
  return andThen<readonly UserPart[] | undefined, Admission>(
    input.prompt && checkPrompt(run, input.prompt),
    (prompt) =>
      hasOpenStep(transcript) || transcript.adopted.length > 0 || input.answers.length > 0
        ? checkOpenCalls(run, input, arrears, prompt)
        : { accepted: NONE, arrears, returned: NONE, closed: NONE, prompt },
  );
}

function waitAgain(run: RunBase, ref: CallRef, why: string): void {
  const { answer: _, ...wait } = waitOf(recordAt(ref)) as ApprovalWait | ClientWait;
  const reason = shortReason([why, wait.reason].filter(Boolean).join(' '));
  run.workspace.session.record({
    type: 'wait',
    id: idOf(ref),
    wait: { ...wait, reason, id: newWaitId(run, ref, wait.shown) },
  });
  run.reporter.warn(`The call ${idOf(ref)} to '${recordAt(ref).tool}' waits again. ${why}`);
}

/** Records what has come for the Thread since it was last written, and what this process has heard of its calls. */
export function recordArrears({ workspace, setup }: RunBase, { results, namespaces }: Arrears): void {
  const { session, thread } = workspace;
  const landed = unknownCallsIn(thread).flatMap((ref) => setup.world.strays.landed(idOf(ref)) ?? []);
  for (const late of [...results, ...landed]) recordLate(session, late, setup);
  for (const [transcript, namespace] of namespaces) recordIn(session, transcript, { type: 'state', namespace });
}

export function recordAdmission(run: RunBase, { accepted, arrears, returned, closed, prompt }: Admission): void {
  const { workspace, setup } = run;
  const { session, thread } = workspace;
  const { owner, promptId: id } = setup.options;
  if (owner !== undefined && thread.owner === undefined) session.record({ type: 'owned', owner });
  for (const answer of accepted) recordAnswer(run, answer);
  recordArrears(run, arrears);
  for (const [ref, why] of returned) waitAgain(run, ref, why);
  for (const ref of closed) abandonCall(session, ref, PROMPTED, setup.limits);
  if (prompt)
    workspace.record(id === undefined ? { type: 'prompt', content: prompt } : { type: 'prompt', content: prompt, id });
}
