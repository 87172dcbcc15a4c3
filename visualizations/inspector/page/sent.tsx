import { useEffect, useState } from 'preact/hooks';
import { legible } from '../../wording.ts';
import type { Sent } from '../protocol.ts';
import { LongList } from './long-list.tsx';
import { ask } from './server.ts';

const show = (dialog: HTMLDialogElement | null): void => dialog?.showModal();

/** What a request sent, or what a compaction dropped. */
export function SentDialog({ threadKey, of, onClose }: { threadKey: string; of: string; onClose(): void }) {
  const [from, setFrom] = useState<number | undefined>(0);
  const [sent, setSent] = useState<Sent | Error>();
  useEffect(() => {
    let isWanted = true;
    const take = (reply: Sent | Error): unknown => isWanted && setSent(reply);
    ask<Sent>('sent', { key: threadKey, of, from }).then(take, take);
    return () => {
      isWanted = false;
    };
  }, [from]);
  if (!sent) return null;
  const { title, remark, messages } =
    sent instanceof Error ? ({ title: 'It cannot be shown', remark: sent.message } as Partial<Sent>) : sent;
  return (
    <dialog ref={show} class="sent" aria-label={title} onClose={onClose}>
      <header class="heading">
        <div>
          <h2>{title}</h2>
          <p class="soft">{remark}</p>
        </div>
        <button type="button" onClick={onClose}>
          Close
        </button>
      </header>
      {messages && (
        <LongList class="transcript" role="list" slice={messages} guess={64} from={from} onFrom={setFrom}>
          {({ heading, text }, index) => (
            <li key={index}>
              <h3>{heading}</h3>
              <pre>{legible(text)}</pre>
            </li>
          )}
        </LongList>
      )}
    </dialog>
  );
}
