import { useMemo, useState } from 'preact/hooks';
import type { Question } from '../../../src/define/ask-user.ts';
import { legible, questionOf, visible } from '../../wording.ts';
import type { Need } from '../needs.ts';
import type { PageCommand } from '../protocol.ts';
import { type Action, Actions, type Send } from './actions.tsx';
import { Badge } from './badge.tsx';
import { jsonText } from './format.ts';

interface CardProps {
  readonly call: Need;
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

function questionActions(id: string, { choices, multiple }: Question, ticked: readonly string[]): Action[] {
  const resolve = (value: unknown): PageCommand => ({ type: 'resolve', id, value });
  if (!choices) return [{ name: 'Answer…', field: { label: 'Your answer', confirm: 'Send answer' }, command: resolve }];
  if (!multiple) return choices.map((choice) => ({ name: legible(choice), command: () => resolve(choice) }));
  return [{ name: 'Send answer', command: () => resolve(choices.filter((choice) => ticked.includes(choice))) }];
}

function actionsFor(call: Need, ticked: readonly string[]): Action[] {
  const { id, args } = call;
  if (call.takes.length === 0) return [];
  if (call.kind === 'unknown') return [resolving(id, 'It took effect…', 'null'), rejecting(id, 'It did not…')];
  if (call.kind === 'event') {
    const field = { label: 'Its value, as JSON', initial: 'null', confirm: 'Send signal' };
    return [
      {
        name: 'Send the signal…',
        field,
        command: (text) => ({ type: 'signal', name: call.name as string, value: parsed(text) }),
      },
    ];
  }
  if (call.kind === 'client') {
    const question = questionOf(call);
    return [
      ...(question ? questionActions(id, question, ticked) : [resolving(id, 'Answer…')]),
      rejecting(id, 'Reject…'),
    ];
  }
  const initial = jsonText(call.written ?? args);
  const edit: Action = {
    name: 'Edit…',
    field: {
      label: call.written ? 'The arguments before validation, as JSON' : 'The arguments, as JSON',
      initial,
      confirm: 'Approve these',
    },
    command: (text) => ({ type: 'approve', id, args: text === initial ? undefined : parsed(text) }),
  };
  const always: Action = {
    name: 'Always allow…',
    warning: {
      text: `This approves the call, and this Thread's later calls of ${visible(call.tool)} ${call.resources?.length ? 'on the same resources, whatever their arguments' : 'that are the same action'}.`,
      confirm: 'Always allow',
    },
    command: () => ({ type: 'approve', id, remember: true }),
  };
  // A question from inside a tool has no arguments of its own, and one person cannot stand in for several.
  const more = call.name !== undefined ? [] : (call.needs ?? 1) > 1 ? [edit] : [edit, always];
  return [
    { name: 'Approve', command: () => ({ type: 'approve', id }) },
    ...more,
    {
      name: 'Deny…',
      field: { label: 'The reason, if any', confirm: 'Deny' },
      command: (reason) => ({ type: 'deny', id, reason: reason || undefined }),
    },
  ];
}

/** A call that needs a person, with its whole arguments. */
export function AnswerCard({ call, send }: CardProps) {
  // An id stands for one set of arguments, which may be megabytes.
  const args = useMemo(() => jsonText(call.args), [call.id]);
  const [ticked, setTicked] = useState<readonly string[]>([]);
  const actions = useMemo(() => actionsFor(call, ticked), [call.id, call.takes.length, ticked]);
  const question = call.kind === 'client' ? questionOf(call) : undefined;
  const asksName = call.kind === 'approval' && ((call.needs ?? 1) > 1 || call.approvers !== undefined);
  const [by, setBy] = useState('');
  const signed: Send = async (command) => {
    if (!asksName) return send?.(command);
    if (by.trim() === '') throw new Error('Give your name first: this call needs to know who answers.');
    await send?.({ ...command, by: by.trim() } as PageCommand);
    setBy('');
  };
  const details = call.kind === 'unknown' ? undefined : call.details;
  const resources = (call.kind !== 'unknown' && call.resources) || [];
  const checkbox = (choice: string) => (
    <label key={choice}>
      <input
        type="checkbox"
        onChange={({ currentTarget: { checked } }) =>
          setTicked((others) => (checked ? [...others, choice] : others.filter((each) => each !== choice)))
        }
      />{' '}
      {legible(choice)}
    </label>
  );
  return (
    <article class="answer" aria-label={call.tool}>
      <header>
        <p>
          <b title={call.toolId}>{legible(call.tool)}</b> {legible(call.headline)}
        </p>
        <Badge word={call.word} />
      </header>
      {call.why.map((sentence) => (
        <p key={sentence} class="prose">
          {legible(sentence)}
        </p>
      ))}
      {question ? <p class="prose">{legible(question.question)}</p> : <pre>{args}</pre>}
      {details !== undefined && (
        <div class="field">
          Details from the tool<pre>{jsonText(details)}</pre>
        </div>
      )}
      {resources.length > 0 && (
        <ul class="resources" aria-label="Resources">
          {resources.map((resource, index) => (
            <li key={index}>
              <span class="soft">Touches</span> <code>{visible(resource)}</code>
            </li>
          ))}
        </ul>
      )}
      {question?.multiple && question.choices?.map(checkbox)}
      {send && asksName && actions.length > 0 && (
        <label class="field">
          Your name
          <input type="text" value={by} onInput={(event) => setBy(event.currentTarget.value)} />
        </label>
      )}
      {send && actions.length > 0 && <Actions actions={actions} send={signed} />}
    </article>
  );
}
