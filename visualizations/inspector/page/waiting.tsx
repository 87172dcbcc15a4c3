import { useRef } from 'preact/hooks';
import { counted } from '../../wording.ts';
import type { ThreadView } from '../protocol.ts';
import type { Send } from './actions.tsx';
import { AnswerCard } from './answers.tsx';
import { useKeys } from './keys.ts';

function noticeOf({ answersTo, isLeftOpen, line }: ThreadView, count: number): string | undefined {
  if (line.status === 'crashed') return 'Its Run died. Resuming the Thread goes on from what was saved.';
  if (line.status === 'failed' && isLeftOpen)
    return 'Its Run failed with a call still open. Resuming the Thread goes on inside that call.';
  if (count > 0 && !answersTo) {
    return 'This Run has ended and only your program has its state. To answer here, use agent.start() or give the agent a store.';
  }
  const isAnswered = answersTo === 'store' && line.status === 'suspended' && line.pendingCount === 0;
  return isAnswered ? 'Nothing waits for an answer. The Thread goes on when a Run resumes it.' : undefined;
}

/** What the Thread needs from a person now, wherever the timeline has been scrubbed to. */
export function Waiting({ view, send, onMore }: { view: ThreadView; send: Send; onMore(): void }) {
  const section = useRef<HTMLElement>(null);
  const calls = [...view.pending, ...view.unknown];
  const hidden = view.line.pendingCount + view.line.unknownCount - calls.length;
  const notice = noticeOf(view, calls.length);
  useKeys({ w: () => section.current?.focus() });
  // The card is about to go. Focus stays nearby, but not on a button that a held key would press.
  const sendAndStay: Send = (command) => send(command).then(() => section.current?.focus({ preventScroll: true }));
  return (
    <section ref={section} class="waiting-calls" tabIndex={-1} aria-label="Waiting for you">
      {notice && <p class="notice">{notice}</p>}
      {calls.map((call) => (
        <AnswerCard
          key={`${call.id} ${'kind' in call && call.createdAt} ${'kind' in call && call.kind}`}
          call={call}
          send={view.answersTo && sendAndStay}
        />
      ))}
      {hidden > 0 && (
        <button type="button" onClick={onMore}>
          {counted(hidden, 'more call')}
        </button>
      )}
    </section>
  );
}
