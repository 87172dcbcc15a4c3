import './main.css';
import { Chat, useChat } from '@ai-sdk/react';
import { type SubmitEvent, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import { connectChat, partsOf, waitingCalls } from 'runchart/chat';
import { Part } from './part.tsx';

const link = connectChat({ id: 'support' }, (init) => new Chat(init));

function Support() {
  const { messages, status, sendMessage, regenerate, stop } = useChat({ chat: link.chat });
  const { connection, unsent, hasFailed, problem } = useSyncExternalStore(link.subscribe, link.getState);
  const busy = status === 'submitted' || status === 'streaming';

  function send(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (waitingCalls(messages).length > 0 && !confirm('A new message withdraws the request that waits. Send it?'))
      return;
    sendMessage({ text: String(new FormData(event.currentTarget).get('text')) });
    event.currentTarget.reset();
    document.querySelector('.scroller')?.scrollTo(0, 0);
  }

  return (
    <>
      <div className="scroller">
        <div role="log">
          {messages.map((message) => (
            <section key={message.id} className={message.role}>
              {partsOf(message).map((part, index) => (
                <Part key={index} part={part} link={link} />
              ))}
            </section>
          ))}
          {hasFailed && (
            <p role="alert">
              Something went wrong on our side.
              <button type="button" onClick={() => regenerate()}>
                Try again
              </button>
            </p>
          )}
          {unsent.map(({ id, text, reason }) => (
            <aside key={id} className="user">
              <p>{text}</p>
              <p className="bad">Not sent. {reason}</p>
              <button type="button" disabled={busy} onClick={() => link.resend(id)}>
                Retry
              </button>
              <button type="button" className="quiet" onClick={() => link.discard(id)}>
                Discard
              </button>
            </aside>
          ))}
        </div>
      </div>
      {connection === 'offline' && <p role="status">You are offline. The chat goes on when you are back.</p>}
      {problem && <p role="alert">{problem}</p>}
      <form className="composer" onSubmit={send}>
        <input name="text" aria-label="Message" placeholder="Try: help" autoComplete="off" required pattern=".*\S.*" />
        <button type="submit" disabled={busy}>
          Send
        </button>
        <button type="button" className="quiet" disabled={!busy} onClick={stop}>
          Stop
        </button>
      </form>
    </>
  );
}

createRoot(document.querySelector('main') as HTMLElement).render(<Support />);
