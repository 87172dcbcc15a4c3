import { messageOf, RunchartError } from '../../base/errors.ts';
import { type Json, toJsonText } from '../../base/json.ts';
import { MAX_KEPT_SIGNALS } from '../../base/limits.ts';
import { checkOptions, is } from '../../base/options.ts';
import { parseArguments } from '../../model/reply.ts';
import { type Signal, type Step, signalOf } from '../../thread/format.ts';
import type { Recorder } from '../../thread/step.ts';
import { type CallRef, ownWaitOf, recordAt, type Thread, waitOf } from '../../thread/thread.ts';
import { takeSignal } from '../call/wait.ts';
import type { RunBase } from '../live/live.ts';
import { checkFits } from './input.ts';

/** The first wait that a signal of this name would answer. */
export const waitingFor = (thread: Thread, name: string): CallRef | undefined =>
  thread.openCalls().find((ref) => {
    const record = recordAt(ref);
    const wait = waitOf(record);
    return wait?.for === 'event' && !wait.answer && signalOf(record.step as Step) === name;
  });

/** A signal as the Thread would keep it. It throws if the Thread cannot take it. */
export function checkSignal({ workspace: { thread }, setup }: RunBase, name: string, value: unknown): Signal {
  checkOptions('invalid_input', 'signal', { name }, { name: is.name }, ['name']);
  const refuse = (problem: string): never => {
    throw new RunchartError('invalid_input', `The signal '${name}' was refused: ${problem}`);
  };
  let text = '';
  try {
    text = toJsonText(value);
  } catch (error) {
    refuse(`its value is not JSON (${messageOf(error).split('\n')[0]}).`);
  }
  const { resultBytes } = setup.limits;
  if (Buffer.byteLength(text) > resultBytes) refuse(`its value is larger than limits.resultBytes (${resultBytes}).`);
  const { input, problem } = parseArguments(`{"value":${text}}`, Infinity);
  if (problem) refuse(`${problem}.`);
  if (thread.signals.length >= MAX_KEPT_SIGNALS && !waitingFor(thread, name))
    refuse(`the Thread keeps ${MAX_KEPT_SIGNALS} signals that no ctx.waitFor() has taken. Check the name.`);
  // Their times say which came first, so no two that are yet to be used have the same.
  const earlier = [...thread.signals, ...thread.openCalls().flatMap((ref) => ownWaitOf(recordAt(ref))?.answer ?? [])];
  const at = earlier.reduce((last, each) => Math.max(last, each.at + 1), setup.world.clock.now());
  const signal = { name, value: input.value as Json, at };
  checkFits(thread, signal);
  return signal;
}

/** Keeps a signal. It gives the wait that took it, if one did. */
export function recordSignal(recorder: Recorder, signal: Signal): CallRef | undefined {
  recorder.record({ type: 'signal', signal });
  const ref = waitingFor(recorder.thread, signal.name);
  return ref && takeSignal(recorder, ref) ? ref : undefined;
}
