import type { Answer } from '../../machines/domain.ts';
import type { Transition } from '../../machines/transitions.ts';
import type { RunchartError } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import type { Source } from '../model/spec.ts';
import type { Usage, Verdict } from '../thread/format.ts';
import type { AssistantPart, ProviderOptions, ToolOutput, UserPart } from '../thread/messages.ts';
import type { Pending, StepView } from '../thread/view.ts';
import type { Progress } from './context.ts';
import type { CallResult, RunResult } from './result.ts';

type Partially<Value> = Value extends object ? { readonly [Key in keyof Value]?: Partially<Value[Key]> } : Value;

/** What happens in a Run. `id` and `callId` are the ids of calls; `step` counts this Run's requests from 0. */
export type RunEvent<Output = unknown> =
  | { readonly type: 'start'; readonly runId: string; readonly threadId: string; readonly agent: string }
  /** The Run, or one of its calls, has come to rest in another state. */
  | { readonly type: 'state'; readonly state: string; readonly callId?: string }
  /** Only when a plugin asks for `transitions`. */
  | { readonly type: 'transition'; readonly transition: Transition; readonly callId?: string }
  | { readonly type: 'prompt'; readonly content: readonly UserPart[] }
  /** A try of a step's request begins. `attempt` counts from 1. */
  | {
      readonly type: 'request';
      readonly step: number;
      readonly attempt: number;
      readonly provider: string;
      readonly model: string;
    }
  | { readonly type: 'text-delta'; readonly text: string }
  | { readonly type: 'reasoning-delta'; readonly text: string }
  /** More of a call's arguments, as JSON text. `toolCallId` is the provider's id. */
  | { readonly type: 'call-delta'; readonly toolCallId: string; readonly tool: string; readonly text: string }
  /** A typed output as far as it has been written. It has not been validated, and any field may be missing or cut short. */
  | { readonly type: 'output-delta'; readonly partial: Partially<Output> }
  /** The request failed and will be sent again. Drop the deltas that came since the last `request`. */
  | { readonly type: 'retry'; readonly attempt: number; readonly delayMs: number; readonly error: RunchartError }
  | {
      readonly type: 'reply';
      readonly step: number;
      readonly content: readonly AssistantPart[];
      readonly sources: readonly Source[];
      readonly finishReason: string;
      readonly providerMetadata: ProviderOptions | undefined;
      readonly usage: Omit<Usage, 'requests' | 'toolCalls'>;
    }
  | {
      readonly type: 'call-start';
      readonly id: string;
      readonly tool: string;
      readonly toolId: string;
      /** The provider's id, as in `reply` and in history. */
      readonly toolCallId: string;
      readonly args: JsonObject;
    }
  | { readonly type: 'call-checked'; readonly id: string; readonly verdict: Verdict }
  | { readonly type: 'call-waiting'; readonly pending: Pending }
  | { readonly type: 'call-executing'; readonly id: string; readonly attempt: number }
  | { readonly type: 'call-progress'; readonly id: string; readonly progress: Progress }
  /** A step inside the call has begun, begun to wait or ended. */
  | { readonly type: 'call-step'; readonly id: string; readonly step: StepView }
  | { readonly type: 'call-retry'; readonly id: string; readonly delayMs: number; readonly error: RunchartError }
  /** `output` is what the model is given, and `cutFrom` the result's size in bytes when that is less than all of it. */
  | { readonly type: 'call-end'; readonly call: CallResult; readonly output: ToolOutput; readonly cutFrom?: number }
  /** Requests no longer hold the first `replaced` messages, or the large results of the first `cleared`. */
  | {
      readonly type: 'compacted';
      readonly replaced: number;
      readonly cleared: number;
      readonly tokensBefore: number;
      readonly tokensAfter: number;
    }
  | { readonly type: 'step-end'; readonly usage: Usage }
  /** The output was not valid, and the model is asked to correct it if retries remain. */
  | { readonly type: 'output-rejected'; readonly message: string }
  | { readonly type: 'answer'; readonly answer: Answer }
  | { readonly type: 'signal'; readonly name: string }
  /** An answer or a prompt that was sent to the live Run has been refused. The Run goes on as before. */
  | { readonly type: 'refused'; readonly error: RunchartError }
  /** Nothing can go on without an answer. */
  | { readonly type: 'paused'; readonly pending: readonly Pending[] }
  | { readonly type: 'subagent'; readonly callId: string; readonly event: RunEvent }
  | { readonly type: 'warning'; readonly message: string }
  | { readonly type: 'finish'; readonly result: RunResult<Output> };
