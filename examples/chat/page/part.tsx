import type { UseChatHelpers } from '@ai-sdk/react';
import { type DynamicToolUIPart, getToolName, isToolUIPart, type ToolUIPart, type UIMessage } from 'ai';
import type { Question } from 'runchart';
import type { ApprovalDescriptor } from 'runchart/http';

type Call = ToolUIPart | DynamicToolUIPart;

interface Props<Shown> {
  readonly part: Shown;
  readonly chat: UseChatHelpers<UIMessage>;
  /** A new message closes the calls that waited in the ones before it. */
  readonly isLatest: boolean;
}

export const waitsForManager = (part: Call): boolean =>
  part.state === 'approval-requested' && !(part.approval.descriptor as ApprovalDescriptor).canAnswer;

function CallState({ part, chat, isLatest }: Props<Call>) {
  if (part.state === 'output-available') return <p className="ok">{String(part.output)}</p>;
  if (part.state === 'output-error') return <p className="bad">{part.errorText}</p>;
  if (part.state === 'output-denied') return <p className="bad">Denied.</p>;
  if (!isLatest) return <p>Closed.</p>;
  if (waitsForManager(part)) return <p>Waiting for a manager.</p>;
  if (part.state === 'approval-requested') {
    const answer = (approved: boolean) => () => chat.addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <p>
        <button type="button" onClick={answer(true)}>
          Confirm
        </button>
        <button type="button" className="quiet" onClick={answer(false)}>
          Keep it
        </button>
      </p>
    );
  }
  if (part.type !== 'tool-ask_user' || part.providerExecuted) return <p>Working…</p>;
  const answer = (output: string) => () =>
    chat.addToolOutput({ tool: 'ask_user', toolCallId: part.toolCallId, output });
  return (
    <p>
      {(part.input as Question).choices?.map((choice) => (
        <button key={choice} type="button" onClick={answer(choice)}>
          {choice}
        </button>
      ))}
    </p>
  );
}

export function Part({ part, ...rest }: Props<UIMessage['parts'][number]>) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'reasoning') return <p className="reasoning">{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  return (
    <div className="call">
      {part.type === 'tool-ask_user' ? (
        (part.input as Question).question
      ) : (
        <code>
          {getToolName(part)} {JSON.stringify(part.input)}
        </code>
      )}
      <CallState part={part} {...rest} />
    </div>
  );
}
