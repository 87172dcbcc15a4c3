import {
  type Agent,
  type Answer,
  type Run,
  RunchartError,
  type RunEvent,
  type RunOptions,
  type RunResult,
} from 'runchart';
import { expect } from 'vitest';
import { idle } from './clock.ts';

/** What a host has after saving a value as JSON and reading it again. */
export const viaJson = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

export const outcomes = ({ calls }: RunResult<unknown>) => calls.map(({ outcome }) => outcome);

export const idOf = (item: { readonly id: string } | undefined): string => item?.id ?? expect.unreachable('no call');

type Answerable = { readonly id: string } | undefined;

export const approve = (call: Answerable, more?: { args?: unknown; by?: string }): Answer => ({
  type: 'approve',
  id: idOf(call),
  ...more,
});
export const deny = (call: Answerable, reason?: string): Answer => ({ type: 'deny', id: idOf(call), reason });
export const resolve = (call: Answerable, value: unknown): Answer => ({ type: 'resolve', id: idOf(call), value });
export const reject = (call: Answerable, message: string): Answer => ({ type: 'reject', id: idOf(call), message });

/** Answers a result's calls in a new Run, from its state as JSON. */
export const resume = (agent: Agent<unknown>, from: RunResult<unknown>, answers: Answer[], options?: RunOptions) =>
  agent.run({ answers }, { state: viaJson(from.state), ...options });

/** The error that a refused Run or command rejects with. */
export async function refusal(work: Promise<unknown>): Promise<RunchartError> {
  const error = await work.then(
    () => 'no refusal',
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(RunchartError);
  return error;
}

export type Watched = Run<unknown> & {
  readonly events: RunEvent[];
  of<Type extends RunEvent['type']>(type: Type): Extract<RunEvent, { type: Type }>[];
};

/** Records a Run's events, and resolves once the Run has come to rest. */
export async function watch(run: Run<unknown>): Promise<Watched> {
  const events: RunEvent[] = [];
  (async () => {
    for await (const event of run) events.push(event);
  })().catch(() => {}); // `run.result` rejects with the same error.
  await idle();
  return Object.assign(run, { events, of: (type: string) => events.filter((event) => event.type === type) }) as Watched;
}

export const pendingIn = (run: Watched) => run.of('paused').at(-1)?.pending ?? [];
