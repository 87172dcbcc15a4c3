import { useState } from 'preact/hooks';
import { counted, visible } from '../../wording.ts';
import type { ThreadView } from '../protocol.ts';
import { type Action, Actions, type Send } from './actions.tsx';
import { Badge } from './badge.tsx';
import { usageDetails, usageText } from './format.ts';
import { ask } from './server.ts';

async function downloadTest({ line, threadId }: ThreadView): Promise<void> {
  const { text } = await ask<{ text: string }>('test', { key: line.key });
  const href = URL.createObjectURL(new Blob([text], { type: 'text/typescript' }));
  const download = `${threadId.replace(/[^\w-]+/g, '-').slice(0, 100)}.test.ts`;
  Object.assign(document.createElement('a'), { href, download }).click();
  URL.revokeObjectURL(href);
}

function cancelActions({ cancels, undoes, answersTo, moment }: ThreadView, selected: string | undefined): Action[] {
  if (!cancels) return [];
  const what = answersTo === 'run' ? 'Run' : 'Thread';
  const tools = cancels.map(([tool, count]) => `${counted(count, 'call')} of ${visible(tool)}`).join(' and ');
  const steps = [...new Set(undoes)].map(visible).join(', ');
  const undoing = steps && ` It undoes ${counted(undoes.length, 'finished step')}: ${steps}.`;
  const text = `${tools ? `This closes ${tools}` : `This stops the ${what}`}, and cannot be taken back.${undoing}`;
  const all: Action = {
    name: `Cancel ${what}…`,
    warning: { text, confirm: `Cancel the ${what}` },
    command: () => ({ type: 'cancel' }),
  };
  if (answersTo !== 'run' || selected === undefined || !moment.selected.isOpenCall) return [all];
  const one: Action = {
    name: 'Cancel call…',
    warning: {
      text: `This closes the selected call, and cannot be taken back.${steps && ' Any steps that it has finished are undone.'}`,
      confirm: 'Cancel the call',
    },
    command: () => ({ type: 'cancelCall', id: selected }),
  };
  return [one, all];
}

export function Heading({ view, selected, send }: { view: ThreadView; selected: string | undefined; send: Send }) {
  const { line, owner, moment } = view;
  const { usage } = moment;
  const [problem, setProblem] = useState<string>();
  const actions = cancelActions(view, selected);
  const download = () =>
    downloadTest(view).then(
      () => setProblem(undefined),
      (error) => setProblem(error.message),
    );
  return (
    <header class="heading">
      <div>
        <h2>
          {line.agent} <Badge word={line.word} />
        </h2>
      </div>
      <button type="button" onClick={download}>
        Download as a test
      </button>
      {/* A question about one set of calls is not carried over to another. */}
      {actions.length > 0 && <Actions key={`${selected} ${view.answersTo}`} actions={actions} send={send} />}
      <p class="soft" title={usageDetails(usage)}>
        <code>{visible(line.key)}</code>
        {owner !== undefined && ` of ${visible(owner)}`} · {counted(usage.requests, 'request')} ·{' '}
        {counted(usage.toolCalls, 'call')} · {usageText(usage)}
      </p>
      {problem && <p class="problem">{problem}</p>}
    </header>
  );
}
