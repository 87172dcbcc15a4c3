import type { AnyActorRef } from 'xstate';
import type { Wiring } from '../../../machines/effects.ts';
import type { CallActor } from '../../define/run.ts';
import { undo } from '../body/undo.ts';
import { authorize } from '../call/authorize.ts';
import { end, park } from '../call/end.ts';
import { abortCall, announceCallRetry, execute } from '../call/execute.ts';
import { fitResult } from '../call/fit-result.ts';
import { announceStart } from '../call/open-call.ts';
import { awaitStop, reconcile } from '../call/reconcile.ts';
import { reportSlowStore, saveAgain, start } from '../call/start.ts';
import { validate } from '../call/validate.ts';
import { wait } from '../call/wait.ts';
import type { LiveCall, LiveRun } from '../live/live.ts';
import { watchStates } from '../xstate/watch.ts';
import { abort, close, conclude } from './ending.ts';
import { acceptOutput, validateOutput } from './output.ts';
import { admit, askToGoOn, bind, claim, open, resume } from './prepare.ts';
import { announceRetry, checkSilence, compactNow, fallBack, rebind, request } from './request.ts';
import { announcePause, dropCall, release, save } from './step.ts';
import { cancelInside, takeCommand } from './take-command.ts';

/** The live call of a child actor. The first effect that a child asks for introduces the two. */
function callOf(run: LiveRun, id: string, actor: AnyActorRef): LiveCall {
  const call = run.calls.get(id) as LiveCall;
  if (call.link.actor) return call;
  call.link.actor = actor as CallActor;
  const { emit } = run.reporter;
  if (emit && !call.step) {
    if (!run.tally.undoing?.has(id)) announceStart(run, call);
    watchStates(actor, (state) => emit({ type: 'state', state, callId: id }));
  }
  return call;
}

/** Every effect that the charts name, and where it is done. */
export const WIRING: Wiring<LiveRun, LiveCall> = {
  runEffects: {
    endScope: (run) => run.link.scope.end(),
    open,
    bind,
    admit,
    claim,
    resume,
    askToGoOn,
    holdCommand: (run, command) => run.commands.hold(command),
    takeHeldCommands(run) {
      for (const command of run.commands.takeHeld()) takeCommand(run, command);
    },
    takeCommand,
    request,
    checkSilence,
    fallBack,
    compact: compactNow,
    announceRetry,
    rebind,
    startStep: (run, calls) => run.workspace.record({ type: 'step-start', calls }),
    dropCall,
    cancelInside,
    renewLease: (run) => void run.workspace.session.save(),
    release,
    announcePause,
    save,
    validateOutput,
    acceptOutput,
    abort,
    conclude,
    close,
  },
  callEffects: {
    endScope: (call) => call.link.scope.end(),
    validate,
    check: authorize,
    wait,
    start,
    saveAgain,
    reportSlowStore,
    execute,
    wakeStep: (call, id) => call.body?.notice(id),
    judgeFit: (call) => call.body?.judgeFit(),
    undo,
    awaitStop,
    reconcile,
    abort: abortCall,
    announceRetry: announceCallRetry,
    fitResult,
    end,
    park,
  },
  callOf,
};
