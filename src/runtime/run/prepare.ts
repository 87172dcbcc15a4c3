// The effects of `preparing` and `resuming`, in the order of their states.
import { isThenable } from '../../base/awaitable.ts';
import { callHost } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { checkBindings } from '../../define/bindings.ts';
import { OPTIONS_SHAPE, type RunInput } from '../../define/run.ts';
import { notFound } from '../../store/session.ts';
import { isLeftUnattended, openCallsOf, recordAt } from '../../thread/thread.ts';
import { unknownCallsIn } from '../../thread/view.ts';
import { withholdApprovals } from '../call/abandon.ts';
import { reportEnded } from '../call/end.ts';
import { watchStray } from '../call/late.ts';
import { openCallsFor } from '../call/open-call.ts';
import { reopen } from '../call/reopen.ts';
import { depsOf, keeperOf, migrateState } from '../live/context.ts';
import type { Admission, Input } from '../live/intake.ts';
import type { LiveRun } from '../live/live.ts';
import { admit as checkInput, recordAdmission } from './admit.ts';
import { allowanceOf } from './allowance.ts';
import { decidedBy } from './answers.ts';
import { capabilitiesOf, checkServerRules, checkStrict, computeBound } from './bind.ts';
import { readInput } from './input.ts';
import { watchMail } from './mail.ts';
import { openThread } from './open-thread.ts';
import { bindPrices } from './pricing.ts';
import { endStep, isCancelling } from './step.ts';

export function open(run: LiveRun): void {
  const { intake, setup, workspace, parent } = run;
  const scope = run.link.beginScope();
  const work = () => {
    intake.input = readInput(intake.given as RunInput);
    intake.given = undefined;
    if (parent) return;
    checkOptions('invalid_input', 'options', setup.options, OPTIONS_SHAPE);
    workspace.bindings = checkBindings(setup.options.bindings);
    return openThread(run);
  };
  scope.run(work, () => scope.report({ type: 'opened' }));
}

export function bind(run: LiveRun): void {
  const { setup, workspace, resources } = run;
  const scope = run.link.beginScope();
  const work = async (): Promise<void> => {
    const { messages, inbox, namespaces } = workspace.transcript;
    checkStrict(run);
    if (!run.intake.input?.prompt && messages.length === 0 && inbox.length === 0) throw notFound(setup.threadId);
    await undefined; // No host callback runs before the caller has its Run.
    if (namespaces.length > 0) for (const capability of capabilitiesOf(run)) await migrateState(run, capability);
    const pricing = bindPrices(run);
    if (pricing) await pricing;
    const { plugins } = setup.blueprint;
    for (const plugin of plugins) {
      if (scope.isOver) return;
      const start = () => plugin.forRun(depsOf(run, keeperOf(plugin)), run.tally.handle);
      resources.addPlugin(
        plugin,
        await callHost(`forRun() of plugin '${plugin.id}'`, start),
        plugin === plugins.at(-1),
      );
    }
    if (scope.isOver) return;
    const bound = computeBound(run);
    workspace.bound = isThenable(bound) ? await bound : bound;
    checkServerRules(run);
  };
  scope.run(work, () => scope.report({ type: 'bound' }));
}

export function admit(run: LiveRun): void {
  const { intake } = run;
  const scope = run.link.beginScope();
  scope.run(
    () => checkInput(run, intake.input as Input, intake.arrears),
    (admission) => {
      intake.input = undefined;
      intake.admission = admission;
      scope.report({ type: 'admissible' });
    },
  );
}

export function claim(run: LiveRun): void {
  const { intake, workspace, reporter, setup, parent } = run;
  const { session, transcript, thread } = workspace;
  const admission = intake.admission as Admission;
  const { accepted, prompt } = admission;
  const scope = run.link.beginScope();
  const wasOpen = openCallsOf(transcript);
  intake.admission = undefined;

  const start = (): void => {
    const underPolicy = workspace.bindings.policy !== undefined || (thread.underPolicy && prompt === undefined);
    const underReviewer = workspace.bindings.reviewer !== undefined || (thread.underReviewer && prompt === undefined);
    const isLeft = isLeftUnattended(thread) && prompt === undefined && accepted.length === 0;
    const unattended = (isLeft || setup.options.unattended !== undefined) && ({ unattended: true } as const);
    const fact = {
      type: 'run-start',
      agent: setup.blueprint.identity.name,
      underPolicy,
      underReviewer,
      ...unattended,
    } as const;
    session.record(intake.foundStatus === 'crashed' && !setup.onlyCompacts ? { ...fact, afterCrash: true } : fact);
    recordAdmission(run, admission);
  };
  // A sub-agent works under the hold of the Run above it.
  const take = () => (parent ? recordAdmission(run, admission) : session.take(decidedBy(accepted), start));
  scope.run(take, () => {
    run.tally.usageBefore ??= transcript.turn.usage;
    if (!parent)
      for (const ref of unknownCallsIn(thread)) watchStray(run, setup.world.strays.running(recordAt(ref).id));
    if (!parent) watchMail(run);
    for (const { answer } of accepted) reporter.emit?.({ type: 'answer', answer });
    if (prompt) reporter.emit?.({ type: 'prompt', content: prompt });
    reportEnded(run, wasOpen);
    scope.report({ type: 'claimed', isGuarded: session.isGuarded });
  });
}

export function resume(run: LiveRun): void {
  const { session, transcript } = run.workspace;
  const scope = run.link.beginScope();
  withholdApprovals(session, transcript);
  reopen(run, 'all');
  const calls = openCallsFor(run);
  if (calls.length === 0) endStep(run);
  const { messages, output, inbox } = transcript;
  const last = messages.at(-1);
  const endsInText = last?.role === 'assistant' && !last.content.some((part) => part.type === 'tool-call');
  const wasCutShort = endsInText && inbox.length === 0;
  scope.report({
    type: 'resumed',
    calls,
    hasOutput: output !== undefined,
    wasCutShort,
    isCancelling: isCancelling(run),
    left: allowanceOf(run),
  });
}

/** Text that was cut short would be taken as the start of the next reply, which some models refuse. */
export const askToGoOn = ({ workspace }: LiveRun): void => workspace.record({ type: 'note', text: '[Go on.]' });
