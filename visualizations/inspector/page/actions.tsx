import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { PageCommand } from '../protocol.ts';

export type Send = (command: PageCommand) => Promise<unknown>;

/** A button. With a `field`, it first asks for a text. */
export interface Action {
  readonly name: string;
  readonly field?: { readonly label: string; readonly initial?: string; readonly confirm: string };
  command(text: string): PageCommand;
}

const focus = (element: HTMLElement | null): void => element?.focus();

export function Actions({ actions, send }: { actions: Action[]; send: Send }) {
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
