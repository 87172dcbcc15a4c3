import { nanoid } from 'nanoid';
import type { ActorLogic, Snapshot } from 'xstate';
import type { Command, Prompt } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { checkOptions, is } from '../base/options.ts';
import type { Agent } from '../define/agent.ts';
import type { Bindings } from '../define/bindings.ts';
import { blueprintFor } from '../define/blueprint.ts';
import type { RunEvent } from '../define/events.ts';
import type { RunResult } from '../define/result.ts';
import type { BindingsFor, EventFor, PendingFor, ResultFor } from '../define/typed.ts';
import { parentOf } from '../runtime/xstate/actor.ts';
import type { ThreadState } from '../thread/format.ts';
import type { Pending } from '../thread/view.ts';
import { Invocation } from './invocation.ts';

/** It is persisted, so it should be plain JSON, with ids in the place of secrets. */
export interface AgentInput {
  readonly prompt: Prompt;
  /** Continues this Thread, or starts it. A new id when left out. */
  readonly threadId?: string | undefined;
  readonly owner?: string | undefined;
  /** With a store, a Thread that has had the prompt with this id goes on instead of getting it again. */
  readonly promptId?: string | undefined;
}

export interface AgentContext<Waiting = Pending> {
  readonly threadId: string;
  /** What the Run is paused for. It is empty while the Run is at work. */
  readonly pending: readonly Waiting[];
}

/** What the parent is sent whenever nothing can go on without an answer. */
export interface RunPaused<Given extends Agent<unknown> = Agent<unknown>> {
  readonly type: 'run.paused';
  readonly pending: readonly PendingFor<Given>[];
  readonly threadId: string;
}

export type AgentSnapshot<Result, Waiting = Pending> = Snapshot<Result> & { readonly context: AgentContext<Waiting> };

export type AgentLogic<Given extends Agent<unknown>, Input = AgentInput> = ActorLogic<
  AgentSnapshot<ResultFor<Given>, PendingFor<Given>>,
  Command,
  Input,
  Parameters<NonNullable<ActorLogic<Snapshot<unknown>, Command>['start']>>[1]['system'],
  EventFor<Given>
>;

/** What is kept across a restart. The Thread itself is in the store, or with no store in `state`. */
interface Saved {
  readonly input: AgentInput;
  readonly promptId: string;
  readonly hasBegun?: boolean;
  readonly state?: ThreadState | undefined;
}

const LIVE = Symbol('invocation');

type Own = AgentSnapshot<RunResult<unknown>> & Saved & { readonly [LIVE]: Invocation };

type OwnEvent =
  | Command
  | { readonly type: 'xstate.stop' }
  | { readonly type: 'runchart.event'; readonly event: RunEvent }
  | { readonly type: 'runchart.refused'; readonly error: unknown };

function following(snapshot: Own, event: RunEvent): Own {
  const withPending = (pending: readonly Pending[]): Own => ({
    ...snapshot,
    context: { ...snapshot.context, pending },
  });
  if (event.type === 'finish')
    return { ...withPending(event.result.pending), status: 'done', output: event.result } as Own;
  if (event.type === 'paused') return withPending(event.pending);
  const goesOn = event.type === 'request' || event.type === 'call-executing' || event.type === 'call-end';
  return goesOn && snapshot.context.pending.length > 0 ? withPending([]) : snapshot;
}

/**
 * An agent as XState actor logic, for your own machine to invoke or spawn. It takes a Run's commands as events, emits
 * the Run's events, sends its parent `run.paused`, and is done with the `RunResult`. Stopping it cancels the Run.
 *
 * @example
 * invoke: {
 *   id: 'refunds',
 *   src: fromAgent(agent, { bindings: ({ owner }) => ({ identity: owner }) }),
 *   input: ({ context }) => ({ prompt: context.message, owner: context.customer }),
 *   onDone: 'closed',
 * }
 */
export function fromAgent<Given extends Agent<unknown>, Input extends AgentInput = AgentInput>(
  agent: Given,
  options?: { bindings?(input: Input): Awaitable<BindingsFor<Given> | undefined> },
): AgentLogic<Given, Input>;
export function fromAgent(
  agent: Agent<unknown>,
  options: { bindings?(input: AgentInput): Awaitable<Bindings | undefined> } = {},
): unknown {
  blueprintFor(agent);
  checkOptions('invalid_input', 'fromAgent()', options, { bindings: is.function });

  const logic: ActorLogic<Own, OwnEvent, AgentInput> = {
    getInitialSnapshot: (_, input) => ({
      status: 'active',
      output: undefined,
      error: undefined,
      context: { threadId: input?.threadId ?? `thread_${nanoid()}`, pending: [] },
      input,
      promptId: input?.promptId ?? `prompt_${nanoid()}`,
      [LIVE]: new Invocation(agent, input?.promptId === undefined ? 'no' : 'maybe'),
    }),
    start({ [LIVE]: invocation, input, promptId, state, context: { threadId } }, { self }) {
      const send = (event: OwnEvent): unknown => self.getSnapshot().status === 'active' && self.send(event);
      invocation
        .follow(
          { ...input, threadId, promptId, state },
          () => options.bindings?.(input),
          (event) => send({ type: 'runchart.event', event }),
        )
        .catch((error) => send({ type: 'runchart.refused', error }));
    },
    transition(snapshot, event, { self, emit, defer }) {
      if (snapshot.status !== 'active') return snapshot;
      if (event.type === 'runchart.refused') return { ...snapshot, status: 'error', error: event.error };
      if (event.type === 'xstate.stop') {
        snapshot[LIVE].stop();
        return { ...snapshot, status: 'stopped' };
      }
      if (event.type !== 'runchart.event') {
        snapshot[LIVE].send(event);
        return snapshot;
      }
      const told = event.event;
      defer(() => {
        emit(told);
        if (told.type === 'paused')
          parentOf(self)?.send({ type: 'run.paused', pending: told.pending, threadId: snapshot.context.threadId });
      });
      return following(snapshot, told);
    },
    getPersistedSnapshot({ [LIVE]: invocation, ...saved }) {
      const state = saved.status === 'active' ? (invocation.unstoredState() ?? saved.state) : undefined;
      return { ...saved, state, hasBegun: invocation.begun === 'yes' };
    },
    restoreSnapshot: (saved) => ({
      ...(saved as Own),
      [LIVE]: new Invocation(agent, (saved as Own).hasBegun ? 'yes' : 'maybe'),
    }),
  };
  return logic;
}
