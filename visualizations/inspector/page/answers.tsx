import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Question } from '../../../src/capabilities/ask-user.ts';
import type { Pending, UnknownCall } from '../../../src/thread/thread.ts';
import type { PageCommand } from '../protocol.ts';
import { Badge } from './badge.tsx';
import { jsonText, visible } from './format.ts';

export type Send = (command: PageCommand) => Promise<unknown>;

/** A button. With a `field`, it first asks for a text. */
interface Action {
  readonly name: string;
  readonly field?: { readonly label: string; readonly initial?: string; readonly confirm: string };
  command(text: string): PageCommand;
}

interface CardProps {
  readonly call: Pending | UnknownCall;
  /** Left out when the Thread cannot be answered from here. */
  readonly send: Send | undefined;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`That is not JSON. ${(error as Error).message}`);
  }
}

const resolving = (id: string, name: string, initial?: string): Action => ({
  name,
  field: { label: 'The result, as JSON', initial, confirm: 'Send result' },
  command: (text) => ({ type: 'resolve', id, value: parsed(text) }),
});

const rejecting = (id: string, name: string): Action => ({
  name,
  field: { label: 'What the model is told', confirm: 'Send' },
  command: (message) => ({ type: 'reject', id, message }),
});

function questionActions(id: string, { choices, multiple }: Question): Action[] {
  const resolve = (value: unknown): PageCommand => ({ type: 'resolve', id, value });
  if (!choices) return [{ name: 'Answer…', field: { label: 'Your answer', confirm: 'Send answer' }, command: resolve }];
  if (!multiple) return choices.map((choice) => ({ name: visible(choice), command: () => resolve(choice) }));
  const field = { label: 'Keep the lines that apply', initial: choices.join('\n'), confirm: 'Send answer' };
  return [{ name: 'Choose…', field, command: (text) => resolve(text.split('\n').filter(Boolean)) }];
}

/** Any client tool may have the name, so the shape decides. */
function questionOf({ tool, args }: Pending | UnknownCall): Question | undefined {
  const { question, choices = [] } = args;
  const fits =
    typeof question === 'string' && Array.isArray(choices) && choices.every((each) => typeof each === 'string');
  return tool === 'ask_user' && fits ? (args as unknown as Question) : undefined;
}

function actionsFor(call: Pending | UnknownCall): Action[] {
  const { id, args } = call;
  if (!('kind' in call)) return [resolving(id, 'It took effect…', 'null'), rejecting(id, 'It did not…')];
  if (call.kind === 'client') {
    const question = questionOf(call);
    return [...(question ? questionActions(id, question) : [resolving(id, 'Answer…')]), rejecting(id, 'Reject…')];
  }
  return [
    { name: 'Approve', command: () => ({ type: 'approve', id }) },
    {
      name: 'Edit…',
      field: { label: 'The arguments, as JSON', initial: jsonText(args), confirm: 'Approve these' },
      command: (text) => ({ type: 'approve', id, args: parsed(text) }),
    },
    {
      name: 'Deny…',
      field: { label: 'The reason, if any', confirm: 'Deny' },
      command: (reason) => ({ type: 'deny', id, reason: reason || undefined }),
    },
  ];
}

const focus = (element: HTMLElement | null): void => element?.focus();

function Actions({ actions, send }: { actions: Action[]; send: Send }) {
  const [open, setOpen] = useState<Action>();
  const [text, setText] = useState('');
  const [sent, setSent] = useState(false);
  const [problem, setProblem] = useState<string>();

  async function submit(action: Action, event: MouseEvent): Promise<void> {
    // The next call moves up under the pointer, where the second half of a double click would answer it unread.
    if (event.detail > 1 || sent) return;
    setSent(true);
    try {
      await send(action.command(text));
    } catch (error) {
      setProblem((error as Error).message);
    }
    setSent(false);
  }
  const choose = (action: Action | undefined): void => {
    setOpen(action);
    setText(action?.field?.initial ?? '');
    setProblem(undefined);
  };
  const button = (name: string, isFirst: boolean, onClick: (event: MouseEvent) => void): ComponentChildren => (
    <button key={name} type="button" class={isFirst ? 'primary' : ''} aria-disabled={sent} onClick={onClick}>
      {name}
    </button>
  );
  return (
    <>
      {open?.field && (
        <label class="field">
          {open.field.label}
          <textarea
            ref={focus}
            spellcheck={false}
            rows={Math.min(8, text.split('\n').length)}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => event.key === 'Escape' && choose(undefined)}
          />
        </label>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <div class="buttons">
        {open?.field
          ? [
              button(open.field.confirm, true, (event) => submit(open, event)),
              button('Back', false, () => choose(undefined)),
            ]
          : actions.map((action, index) =>
              button(action.name, index === 0, (event) => (action.field ? choose(action) : submit(action, event))),
            )}
      </div>
    </>
  );
}

function whyOf(call: Pending | UnknownCall): string {
  if (!('kind' in call)) return `may or may not have taken effect. Its key is ${call.idempotencyKey}.`;
  const until = call.expiresAt === undefined ? '' : ` until ${new Date(call.expiresAt).toLocaleString()}`;
  return call.kind === 'client'
    ? 'waits for an answer'
    : `waits for approval${until}${call.reason ? `: ${call.reason}` : ''}`;
}

/** A call that needs a person, with its whole arguments. */
export function AnswerCard({ call, send }: CardProps) {
  // An id stands for one set of arguments, which may be megabytes.
  const args = useMemo(() => jsonText(call.args), [call.id]);
  const actions = useMemo(() => actionsFor(call), [call.id]);
  const question = 'kind' in call && call.kind === 'client' ? questionOf(call) : undefined;
  return (
    <article class="answer" aria-label={call.tool}>
      <header>
        <p>
          <b title={call.toolId}>{visible(call.tool)}</b> {visible(whyOf(call))}
        </p>
        <Badge word={'kind' in call ? 'waiting' : 'unknown'} />
      </header>
      {question ? <p class="prose">{visible(question.question)}</p> : <pre>{args}</pre>}
      {send && <Actions actions={actions} send={send} />}
    </article>
  );
}
