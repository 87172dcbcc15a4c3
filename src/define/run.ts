import type { Actor, ActorRefFrom, InspectionEvent } from 'xstate';
import type { Answer, Command, Prompt } from '../../machines/domain.ts';
import type { runMachine } from '../../machines/run.ts';
import type { toolCallMachine } from '../../machines/tool-call.ts';
import { LIMITS_SHAPE, type Limits } from '../base/limits.ts';
import { is, type Shape } from '../base/options.ts';
import type { ThreadState } from '../thread/format.ts';
import type { Bindings } from './bindings.ts';
import type { RunEvent } from './events.ts';
import type { RunResult } from './result.ts';

export type RunActor = Actor<typeof runMachine>;
export type CallActor = ActorRefFrom<typeof toolCallMachine>;

export type RunInput = Prompt | { readonly answers: readonly Answer[]; readonly prompt?: Prompt | undefined };

export interface RunOptions {
  readonly bindings?: Bindings | undefined;
  /** The Thread to continue, from an earlier result. */
  readonly state?: ThreadState | undefined;
  /** Without `state`: continues this Thread from the store, or starts it. */
  readonly threadId?: string | undefined;
  /** A Thread that has an owner is refused to any other. */
  readonly owner?: string | undefined;
  /** Names the prompt. If the Thread has had a prompt with this id, the Run is refused with `conflict`. */
  readonly promptId?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly limits?: Partial<Limits> | undefined;
  /** What a prompt does to calls that still wait: closes them as not run (the default), or is refused. */
  readonly onPrompt?: 'close' | 'refuse' | undefined;
  /**
   * Whether the person for whom the Run works has gone. While it says so, a call that acts and that nothing else asks
   * about waits for approval, with a verdict by `'unattended'`. If it says so as the Run ends, or the Run crashes, the
   * same holds for later Runs without this option, until a prompt or a person's answer comes.
   */
  readonly unattended?: (() => boolean) | undefined;
  /** An XState inspector for this Run's actors. */
  readonly inspect?:
    | ((event: InspectionEvent) => void)
    | { next?: ((event: InspectionEvent) => void) | undefined }
    | undefined;
}

export const OPTIONS_SHAPE: Shape = {
  bindings: is.anything,
  state: is.anything,
  threadId: is.name,
  owner: is.name,
  promptId: is.string,
  signal: (signal) => (signal instanceof AbortSignal ? undefined : 'an AbortSignal'),
  limits: LIMITS_SHAPE,
  onPrompt: is.oneOf('close', 'refuse'),
  unattended: is.function,
  inspect: is.orFunction(is.object),
};

/** One execution on a Thread. Iterate it for its events; the Run goes on whether or not anyone reads them. */
export interface Run<Output = string> extends AsyncIterable<RunEvent<Output>> {
  readonly runId: string;
  readonly threadId: string;
  readonly result: Promise<RunResult<Output>>;
  /** The real XState actor. */
  readonly actor: RunActor;
  /** The child actor of a call, a sub-agent's included, from when it gets a slot until it ends. */
  callActor(id: string): CallActor | undefined;
  /**
   * For an answer or a prompt, the promise resolves once it has been accepted and rejects if it is refused, which a
   * `refused` event also tells. It is safe to ignore.
   */
  send(command: Command): Promise<void>;
  /** The Thread as it is now. Calls that this Run may yet start count as having started. */
  exportState(): ThreadState;
}
