import { type ActorOptions, type AnyActorRef, type AnyActorScope, createActor } from 'xstate';
import type { OpenCall, Outcome } from '../../../machines/domain.ts';
import { runMachine } from '../../../machines/run.ts';
import type { RunMachineInput } from '../../../machines/run-setup.ts';
import { toolCallMachine } from '../../../machines/tool-call.ts';
import type { CallInput } from '../../../machines/tool-call-setup.ts';
import type { CallActor, RunActor } from '../../define/run.ts';
import { markUnwatched, tabled } from './table.ts';
import { armTimersLazily } from './timers.ts';

const callLogic = tabled(toolCallMachine);
const runLogic = tabled(runMachine, { call: callLogic });

export function createRunActor(options: ActorOptions<typeof runMachine> & { input: RunMachineInput }): RunActor {
  const actor = createActor(runLogic, options);
  armTimersLazily(actor);
  if (!options.inspect) markUnwatched(actor);
  return actor;
}

/** A step is in its Run's actor system, so inspectors see it. Its call ends it, and keeps no list of such children. */
export const createStepActor = (parent: CallActor, input: CallInput): CallActor =>
  createActor(callLogic, { id: 'step', parent, input });

export const parentOf = (actor: AnyActorRef): AnyActorRef | undefined => actor._parent;

const ignore = (): void => {};
/** In the place of an actor: no action runs, and nobody is told. */
const NO_ACTOR = { actionExecutor: ignore, system: { _sendInspectionEvent: ignore } } as unknown as AnyActorScope;

/** Asks the call chart how a cancel ends a call that has no actor. */
export function outcomeOfCancel(call: OpenCall): Outcome {
  const restored = callLogic.getInitialSnapshot(NO_ACTOR, { call, durable: false, baseDelayMs: 0 });
  const ended = restored.status === 'done' ? restored : callLogic.transition(restored, { type: 'cancel' }, NO_ACTOR);
  return ended.value as Outcome;
}
