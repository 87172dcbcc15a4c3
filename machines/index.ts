export type { Answer, Command, Decision, Outcome, Status } from './domain.ts';
export type { CallMachineEvent, RunMachineEvent } from './events.ts';
export { runMachine } from './run.ts';
export { toolCallMachine } from './tool-call.ts';
export { describeTransition, type Transition, transitionsOf } from './transitions.ts';
