import { type ActorOptions, createActor, initialTransition, transition } from 'xstate';
import type { OpenCall, Outcome } from '../../../machines/domain.ts';
import { runMachine } from '../../../machines/run.ts';
import type { RunMachineInput } from '../../../machines/run-setup.ts';
import { toolCallMachine } from '../../../machines/tool-call.ts';
import type { RunActor } from '../../define/run.ts';
import { tabled } from './table.ts';
import { armTimersLazily } from './timers.ts';

const logic = tabled(runMachine, { call: tabled(toolCallMachine) });

export function createRunActor(options: ActorOptions<typeof runMachine> & { input: RunMachineInput }): RunActor {
  const actor = createActor(logic, options);
  armTimersLazily(actor);
  return actor;
}

/** Asks the call chart how a cancel ends a call that has no actor. No effect runs. */
export function outcomeOfCancel(call: OpenCall): Outcome {
  const [restored] = initialTransition(toolCallMachine, { call, durable: false, baseDelayMs: 0 });
  const [ended] = restored.status === 'done' ? [restored] : transition(toolCallMachine, restored, { type: 'cancel' });
  return ended.value as Outcome;
}
