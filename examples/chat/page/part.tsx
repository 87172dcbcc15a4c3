import type { Chat } from '@ai-sdk/react';
import type { UIMessage } from 'ai';
import type { Question } from 'runchart';
import type { ChatLink, ShownCall, ShownPart } from 'runchart/chat';

interface Props<Shown> {
  readonly part: Shown;
  readonly link: ChatLink<Chat<UIMessage>>;
}

/** While the model still writes a call, its input may lack any field. */
const TITLES: Record<string, (input: ShownCall['input']) => unknown> = {
  ask_user: ({ question }) => question,
  cancel_order: ({ order = '' }) => `Cancel order ${order}`,
  refund: ({ order = '', amount = '' }) => `Refund ${amount} for order ${order}`,
  replace_item: ({ order = '' }) => `Send a replacement for order ${order}`,
};

const WORDS: Record<ShownCall['status'], string> = {
  writing: 'Preparing…',
  running: 'Working…',
  waiting: 'Waiting for a manager.',
  client: 'Waiting for you.',
  ok: 'Done.',
  failed: 'That did not work.',
  denied: 'Declined.',
  cancelled: 'Withdrawn. Nothing was done.',
  unknown: 'This was interrupted, and may have gone through. Please ask us before you try it again.',
};

function CallState({ part: { status, wait, progress, input, output, tool, toolCallId }, link }: Props<ShownCall>) {
  if (status === 'client') {
    return (input as Partial<Question>).choices?.map((choice) => (
      <button key={choice} type="button" onClick={() => link.chat.addToolOutput({ tool, toolCallId, output: choice })}>
        {choice}
      </button>
    ));
  }
  if (!wait?.canAnswer || !wait.id) {
    const detail = progress?.message ?? (tool === 'ask_user' && status === 'ok' ? String(output) : undefined);
    const words = wait && wait.kind !== 'approval' ? 'Under way. We will tell you here.' : WORDS[status];
    return <p className={status}>{detail ?? words}</p>;
  }
  const { id, reason } = wait;
  return (
    <>
      {reason && <p>{reason}</p>}
      <button type="button" onClick={() => link.answer({ id, approved: true })}>
        Confirm
      </button>
      <button type="button" className="quiet" onClick={() => link.answer({ id, approved: false })}>
        Decline
      </button>
    </>
  );
}

export function Part({ part, link }: Props<ShownPart>) {
  if (part.type === 'text' || part.type === 'reasoning') return <p className={part.type}>{part.text}</p>;
  if (part.type !== 'call') return null;
  return (
    <div className="call">
      <h2>{String(TITLES[part.tool]?.(part.input) ?? '')}</h2>
      <CallState part={part} link={link} />
    </div>
  );
}
