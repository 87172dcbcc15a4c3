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
  if (call.kind === 'client') {
    const question = questionOf(call);
    return [
      ...(question ? questionActions(id, question, ticked) : [resolving(id, 'Answer…')]),
      rejecting(id, 'Reject…'),
    ];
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

const HEADLINES = {
  approval: 'waits for approval',
  client: 'waits for an answer',
  unknown: 'may or may not have taken effect',
};

/** A call that needs a person, with its whole arguments. */
export function AnswerCard({ call, send }: CardProps) {
  // An id stands for one set of arguments, which may be megabytes.
  const args = useMemo(() => jsonText(call.args), [call.id]);
  const [ticked, setTicked] = useState<readonly string[]>([]);
  const actions = useMemo(() => actionsFor(call, ticked), [call.id, call.takes.length, ticked]);
  const question = call.kind === 'client' ? questionOf(call) : undefined;
  const hasExpired = call.kind === 'approval' && call.takes.length === 0;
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
          <b title={call.toolId}>{legible(call.tool)}</b>{' '}
          {hasExpired ? 'was not approved in time' : HEADLINES[call.kind]}
        </p>
        <Badge word={call.kind === 'unknown' ? 'unknown' : hasExpired ? 'expired' : 'waiting'} />
      </header>
      {call.why.map((sentence) => (
        <p key={sentence} class="prose">
          {legible(sentence)}
        </p>
      ))}
      {question ? <p class="prose">{legible(question.question)}</p> : <pre>{args}</pre>}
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
      {send && actions.length > 0 && <Actions actions={actions} send={send} />}
    </article>
  );
}
