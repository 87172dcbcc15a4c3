import type { Wiring } from '../../../machines/effects.ts';
import { NO_USAGE } from '../../thread/format.ts';
import { abandonCall, closeStep } from '../../thread/step.ts';
import { authorize } from '../call/authorize.ts';
import { bound } from '../call/bound.ts';
import { end, reportAbandoned } from '../call/end.ts';
import { abortCall, announceCallRetry, execute } from '../call/execute.ts';
import { type LiveCall, spawned } from '../call/live-call.ts';
import { start } from '../call/start.ts';
import { validate } from '../call/validate.ts';
import { awaitApproval, awaitClient, awaitSubagent } from '../call/wait.ts';
import { cancelInside, takeAnswer, takePrompt } from './commands.ts';
import { abort, announcePause, close, conclude } from './ending.ts';
import type { LiveRun } from './live-run.ts';
import { validateOutput } from './output.ts';
import { prepare } from './prepare.ts';
import { announceRetry, checkSilence, rebind, request } from './request.ts';

function save(run: LiveRun): void {
  const { transcript } = run;
  closeStep(transcript, run.limits.stepResultBytes);
  run.emit?.({ type: 'step-end', usage: run.usage });
  const saved = (): void => run.report({ type: 'saved', left: run.allowance() });
  if (run.store) run.save('running')?.then((ok) => ok && saved());
  else saved();
}

function dropCall(run: LiveRun, id: string): void {
  const call = run.calls.get(id) as LiveCall;
  abandonCall(run.thread, call, 'it was cancelled before it started');
  reportAbandoned(run, [call]);
}

function release(run: LiveRun): void {
  const latest = ++run.releases;
  run.save('suspended')?.then((ok) => ok && latest === run.releases && run.report({ type: 'released' }));
}

export const WIRING: Wiring<LiveRun, LiveCall> = {
  runEffects: {
    prepare,
    request,
    checkSilence,
    announceRetry,
    rebind,
    countCalls: (run, toolCalls) => run.count({ ...NO_USAGE, toolCalls }),
    dropCall,
    cancelInside,
    takeAnswer,
    takePrompt,
    renewLease: (run) => run.lease?.renew()?.catch((error) => run.fault(error)),
    release,
    announcePause,
    save,
    validateOutput,
    abort,
    conclude,
    close,
  },
  callEffects: {
    validate,
    check: authorize,
    awaitApproval,
    awaitClient,
    awaitSubagent,
    start,
    execute,
    abort: abortCall,
    announceRetry: announceCallRetry,
    bound,
    end,
  },
  callOf: spawned,
};
