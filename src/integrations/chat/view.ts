import type { Outcome } from '../../../machines/domain.ts';
import type { Progress } from '../../define/context.ts';
import { type CallMetadata, type CallWait, type Message, NEVER_MADE, type PageAnswer } from './protocol.ts';

/** A tool part of the AI SDK's, as `chatHandler` fills it. */
export interface ToolPart extends PageAnswer {
  readonly type: string;
  readonly input?: unknown;
  readonly providerExecuted?: boolean;
  readonly callProviderMetadata?: { readonly runchart?: CallMetadata };
}

/** A call as a page shows it. */
export interface ShownCall {
  readonly type: 'call';
  readonly toolCallId: string;
  readonly tool: string;
  /** While the call is `writing`, any field may be missing or cut short. */
  readonly input: { readonly [name: string]: unknown };
  /** A `client` call is the page's own to answer. One that is `waiting` has `wait`. */
  readonly status: 'writing' | 'running' | 'waiting' | 'client' | Outcome;
  /** `id` is for `answer`, and is there if the call waits for approval. */
  readonly wait?: (CallWait & { readonly id?: string | undefined }) | undefined;
  /** The latest that the tool has reported, while it runs. */
  readonly progress?: Progress | undefined;
  readonly output?: unknown;
  readonly errorText?: string | undefined;
}

export type ShownPart =
  | ShownCall
  | { readonly type: 'text' | 'reasoning'; readonly text: string }
  | { readonly type: 'file'; readonly mediaType: string; readonly url: string; readonly filename?: string }
  | { readonly type: 'source-url'; readonly url: string; readonly title?: string }
  /** A typed output as far as it has been written, and not validated. */
  | { readonly type: 'output'; readonly partial: unknown };

export const isToolPart = (part: { readonly type: string }): part is ToolPart => part.type.startsWith('tool-');

function statusOf({ state, providerExecuted, callProviderMetadata }: ToolPart): ShownCall['status'] {
  const { wait, outcome = 'failed' } = callProviderMetadata?.runchart ?? {};
  if (state === 'output-denied') return 'denied';
  // Until the server has taken a page's answer, the call goes on.
  if (providerExecuted === false) return state.startsWith('input') ? 'client' : 'running';
  if (state === 'output-available') return 'ok';
  if (state === 'output-error') return outcome;
  if (state === 'input-streaming') return 'writing';
  return wait && state !== 'approval-responded' ? 'waiting' : 'running';
}

function shownCall(part: ToolPart, progress: Progress | undefined): ShownCall {
  const { type, toolCallId, input = {}, output, errorText, approval, callProviderMetadata } = part;
  const status = statusOf(part);
  const wait = status === 'waiting' ? callProviderMetadata?.runchart?.wait : undefined;
  return {
    type: 'call',
    toolCallId,
    tool: type.slice('tool-'.length),
    input: input as ShownCall['input'],
    status,
    wait: wait && { ...wait, id: wait.kind === 'approval' ? approval?.id : undefined },
    progress: status === 'running' ? progress : undefined,
    output,
    errorText,
  };
}

/**
 * What to show of a message: each call with its status and progress, and nothing of a request that was sent again.
 *
 * @example
 * partsOf(message).map((part) => (part.type === 'call' ? `${part.tool} is ${part.status}` : part.type));
 */
export function partsOf({ parts }: Message): ShownPart[] {
  type DataPart = { readonly type: string; readonly id?: string; readonly data?: unknown };
  const data = (type: string) => (parts as readonly DataPart[]).filter((part) => part.type === type);
  const progress = new Map(data('data-progress').map((part) => [part.id, part.data as Progress]));
  let shown: ShownPart[] = [];
  let stepStart = 0;
  for (const part of parts) {
    if (part.type === 'step-start') stepStart = shown.length;
    // A call of the next try may have taken over the part of a dropped one, so calls say themselves whether they count.
    else if (part.type === 'data-retry')
      shown = shown.filter(({ type }, index) => index < stepStart || type === 'call');
    else if (['text', 'reasoning', 'file', 'source-url'].includes(part.type)) shown.push(part as ShownPart);
    else if (isToolPart(part) && part.errorText !== NEVER_MADE)
      shown.push(shownCall(part, progress.get(part.toolCallId)));
  }
  return [...shown, ...data('data-output').map((part) => ({ type: 'output', partial: part.data }) as const)];
}

/**
 * The calls that wait for someone or something. A new message withdraws them, so warn before sending one.
 *
 * @example
 * if (waitingCalls(messages).length === 0 || confirm('This withdraws your request.')) sendMessage({ text });
 */
export const waitingCalls = (messages: readonly Message[]): ShownCall[] =>
  messages
    .slice(-1)
    .flatMap(partsOf)
    .filter((part): part is ShownCall => part.type === 'call' && part.status === 'waiting');
