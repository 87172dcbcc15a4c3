import './main.css';
import { useChat } from '@ai-sdk/react';
import {
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from 'ai';
import { useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { Part, waitsForManager } from './part.tsx';

const CHAT_ID = 'support';

function Chat({ messages }: { messages: UIMessage[] }) {
  const chat = useChat({
    id: CHAT_ID,
    messages,
    resume: true,
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
  });
  const { resumeStream } = chat;
  const busy = chat.status === 'submitted' || chat.status === 'streaming';
  const waiting = chat.messages.at(-1)?.parts.filter(isToolUIPart).some(waitsForManager);

  // The manager answers elsewhere. Connecting again finds the answer, and acts on it.
  useEffect(() => {
    if (!waiting || busy) return;
    const timer = setInterval(resumeStream, 1000);
    return () => clearInterval(timer);
  }, [waiting, busy, resumeStream]);

  // Closing the connection only suspends the Run, as a reload does.
  async function stop() {
    await chat.stop();
    await fetch(`/api/chat/${CHAT_ID}/stream`, { method: 'DELETE' });
  }

  function send(form: FormData) {
    chat.sendMessage({ text: String(form.get('text')) });
  }

  return (
    <>
      {chat.messages.map(({ id, role, parts }) => (
        <section key={id} className={role}>
          {parts.map((part, index) => (
            <Part key={index} part={part} chat={chat} isLatest={id === chat.messages.at(-1)?.id} />
          ))}
        </section>
      ))}
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form className="composer" action={send}>
        <input
          name="text"
          aria-label="Message"
          placeholder="Try: cancel, refund, delivery, terms"
          autoComplete="off"
          required
        />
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

const response = await fetch(`/api/chat/${CHAT_ID}/messages`);
createRoot(document.querySelector('main') as HTMLElement).render(
  response.ok ? <Chat messages={await response.json()} /> : <p role="alert">{await response.text()}</p>,
);
