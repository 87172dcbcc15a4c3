import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { PageCommand } from '../protocol.ts';

export type Send = (command: PageCommand) => Promise<unknown>;

/** A button. With a `field`, it first asks for a text, and with a `warning` whether it is meant. */
export interface Action {
  readonly name: string;
  readonly field?: { readonly label: string; readonly initial?: string; readonly confirm: string };
  readonly warning?: { readonly text: string; readonly confirm: string };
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
      choose(undefined);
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
  const confirm = open?.field?.confirm ?? open?.warning?.confirm;
  const lookOf = (action: Action): string =>
    action.warning ? 'danger' : action === actions[0] || open ? 'primary' : '';
  const button = (name: string, look: string, onClick: (event: MouseEvent) => void): ComponentChildren => (
    <button key={name} type="button" class={look} aria-disabled={sent} onClick={onClick}>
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
      {open?.warning && (
        <p class="problem" role="alert">
          {open.warning.text}
        </p>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <div class="buttons">
        {open && confirm
          ? [button(confirm, lookOf(open), (event) => submit(open, event)), button('Back', '', () => choose(undefined))]
          : actions.map((action) =>
              button(action.name, lookOf(action), (event) =>
                action.field || action.warning ? choose(action) : submit(action, event),
              ),
            )}
      </div>
    </>
  );
}
