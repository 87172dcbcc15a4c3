import { useRef } from 'preact/hooks';
import { counted } from '../../wording.ts';
import type { ThreadView } from '../protocol.ts';
import { type Action, Actions, type Send } from './actions.tsx';
import { AnswerCard } from './answers.tsx';
import { useKeys } from './keys.ts';

function resumeAction({ needs }: ThreadView): Action {
  const unknown = needs.filter(({ kind }) => kind === 'unknown').length;
  const command = () => ({ type: 'resume' }) as const;
  if (unknown === 0) return { name: 'Resume', command };
  const text = `The outcome of ${counted(unknown, 'call')} is still unknown. Settle it first, or the model has to go on without knowing it.`;
  return { name: 'Resume…', warning: { text, confirm: 'Resume anyway' }, command };
}

/** What the Thread needs from a person now, wherever the slider is. */
export function Waiting({ view, send, onMore }: { view: ThreadView; send: Send; onMore(): void }) {
  const section = useRef<HTMLElement>(null);
  const { needs, needCount, notice, refusal, resume, answersTo } = view;
  useKeys({ w: () => section.current?.focus() });
  // The card is about to go. Focus stays nearby, but not on a button that a held key would press.
  const sendAndStay: Send = (command) => send(command).then(() => section.current?.focus({ preventScroll: true }));
  return (
    <section ref={section} class="waiting-calls" tabIndex={-1} aria-label="Waiting for you">
      {notice && <p class="notice">{notice}</p>}
      {needs.map((need) => (
        <AnswerCard
          key={`${need.id} ${need.kind} ${'createdAt' in need && need.createdAt}`}
          call={need}
          send={answersTo && sendAndStay}
        />
      ))}
      {needCount > needs.length && (
        <button type="button" onClick={onMore}>
          {counted(needCount - needs.length, 'more call')}
        </button>
      )}
      {refusal && <p class="problem">The latest resume did not go through. {refusal}</p>}
      {resume === 'offered' && <Actions key={needCount} actions={[resumeAction(view)]} send={sendAndStay} />}
      {resume === 'elsewhere' && (
        <p class="aside soft">
          This page has no agent to resume it with. Use <code>runchart resume</code>, or open the store with{' '}
          <code>runchart inspect AGENT</code>.
        </p>
      )}
    </section>
  );
}
