import { counted, legible, visible } from '../../wording.ts';
import type { CallItem, Exchange, Item, Moment, RequestItem, StepItem } from '../protocol.ts';
import { Badge } from './badge.tsx';
import { answerTexts, duration, indented, usageDetails, usageText, verdictText } from './format.ts';
import { LongList } from './long-list.tsx';

const HEADINGS = { prompt: 'Prompt', note: 'Note from runchart to the model', output: 'Output' };

interface Selection {
  readonly selected: string | undefined;
  onSelect(key: string | undefined): void;
  /** Shows what a request sent, or what a compaction dropped. */
  onOpen(key: string): void;
}

function settledText({ answers }: CallItem): string {
  const last = answers.at(-1)?.type;
  if (last === 'resolve') return 'Its outcome was unknown. It took effect.';
  if (last === 'reject') return 'Its outcome was unknown. It did not take effect.';
  return 'Its outcome was unknown, until it was repeated under the same key.';
}

function CallDetails({ call }: { call: CallItem }) {
  const { toolId, key, args, edit, validated, verdict, answers, tries, progress, output, error, cutFrom, uncut } = call;
  const code = (text: string | undefined, spelt = legible) => text && <pre>{spelt(indented(text))}</pre>;
  const lines = (texts: string[]) => texts.length > 0 && texts.map((text, index) => <p key={index}>{text}</p>);
  const isOk = call.word === 'ok';
  const rows = Object.entries({
    [edit || validated ? 'Model wrote' : 'Arguments']: code(args, visible),
    Check: verdict && verdictText(verdict),
    Answers: lines(answerTexts(answers, call.word === 'settled')),
    'Edited to': code(edit, visible),
    'Validated as': code(validated, visible),
    Tries: tries > 1 && tries,
    Progress: call.isOpen && progress,
    Result: code(uncut ?? (isOk ? output : undefined)),
    Error: code(error),
    Cut: cutFrom !== undefined && `The model was given only a part of the ${counted(cutFrom, 'byte')}.`,
    'Model saw': (uncut !== undefined || !isOk) && code(output),
    Settled: call.word === 'settled' && settledText(call),
    Ids: toolId && <code class="soft">{`${toolId}  ${key}`}</code>,
  });
  return (
    <dl class="facts">
      {rows.flatMap(([name, value]) => (value ? [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>] : []))}
    </dl>
  );
}

function CallCard({ call, selected, onSelect }: { call: CallItem } & Selection) {
  const isOpen = selected === call.key;
  const { verdict } = call;
  const ending = call.word === 'settled' ? settledText(call) : call.error || call.output || call.progress;
  const remarks = [
    verdict && (verdict.decision !== 'allow' || verdict.by === 'remembered') && verdictText(verdict),
    ...answerTexts(call.answers, call.word === 'settled'),
    call.edit && 'edited',
    call.tries > 1 && `${call.tries} tries`,
    call.cutFrom !== undefined && `cut from ${counted(call.cutFrom, 'byte')}`,
  ].filter(Boolean);
  return (
    <div class="call">
      <button type="button" aria-expanded={isOpen} onClick={() => onSelect(isOpen ? undefined : call.key)}>
        <b>{visible(call.tool)}</b>
        <code class="clip">{visible(call.validated ?? call.edit ?? call.args)}</code>
        <Badge word={call.word} />
        {!isOpen && remarks.length > 0 && <span class="clip wide soft">{remarks.join(' · ')}</span>}
        {!isOpen && ending && <code class="clip wide">→ {legible(ending)}</code>}
      </button>
      {isOpen && <CallDetails call={call} />}
    </div>
  );
}

function Step({ step, selected, onSelect }: { step: StepItem } & Selection) {
  const { key, label, word, answers, tries, output = '' } = step;
  const isOpen = selected === key;
  const remarks = [...answerTexts(answers, step.acts), ...(tries > 1 ? [`${tries} tries`] : [])].join(' · ');
  return (
    <div class="call step">
      <button type="button" aria-expanded={isOpen} onClick={() => onSelect(isOpen ? undefined : key)}>
        <b>{visible(label)}</b>
        <code class="clip">{!isOpen && output && `→ ${legible(output)}`}</code>
        <Badge word={word} />
        {remarks && <span class="wide soft">{remarks}</span>}
      </button>
      {isOpen && output && <pre>{legible(indented(output))}</pre>}
    </div>
  );
}

const exchangeText = ({ model, ms, usage }: Exchange): string =>
  [model, duration(ms), usage.inputTokens + usage.outputTokens > 0 && usageText(usage)].filter(Boolean).join(' · ');

function Request({ request, onOpen }: { request: RequestItem } & Pick<Selection, 'onOpen'>) {
  const { key, number, answered, others, remark, reasoning, text } = request;
  return (
    <>
      <header>
        <h3>
          Model{' '}
          <span class="soft" title={answered && usageDetails(answered.usage)}>
            {[number && `request ${number}`, answered && exchangeText(answered)].filter(Boolean).join(' · ')}
          </span>
        </h3>
        {number && (
          <button type="button" class="link" onClick={() => onOpen(key)}>
            What was sent
          </button>
        )}
      </header>
      {others.map((other, index) =>
        other.error === undefined ? (
          <p key={index} class="aside soft" title={usageDetails(other.usage)}>
            Also asked: {exchangeText(other)}
          </p>
        ) : (
          <p key={index} class="problem">
            {`A try failed: ${exchangeText(other)}\n${other.error}`.trim()}
          </p>
        ),
      )}
      {reasoning && <p class="prose reasoning">{reasoning}</p>}
      {text && <p class="prose">{text}</p>}
      {remark && <p class="aside soft">{remark}</p>}
    </>
  );
}

function Content({ item, ...selection }: { item: Item } & Selection) {
  if (item.kind === 'call') return <CallCard call={item} {...selection} />;
  if (item.kind === 'step') return <Step step={item} {...selection} />;
  if (item.kind === 'request') return <Request request={item} onOpen={selection.onOpen} />;
  if (item.kind === 'run') return <h3>{item.text}</h3>;
  if (item.kind === 'notice' || item.kind === 'error')
    return <p class={item.kind === 'error' ? 'problem' : 'notice'}>{item.text}</p>;
  if (item.kind === 'compaction') {
    return (
      <p class="notice">
        {item.text}{' '}
        <button type="button" class="link" onClick={() => selection.onOpen(item.key)}>
          What was dropped
        </button>
      </p>
    );
  }
  return (
    <>
      <h3>{HEADINGS[item.kind]}</h3>
      {item.kind === 'output' ? <pre>{legible(indented(item.text))}</pre> : <p class="prose">{item.text}</p>}
    </>
  );
}

interface Props extends Selection {
  readonly moment: Moment;
  readonly from: number | undefined;
  onFrom(from: number | undefined): void;
}

/** It follows the end of the conversation until the reader scrolls away or selects something. */
export const Transcript = ({ moment, from, onFrom, ...selection }: Props) => (
  <LongList
    class="transcript"
    role="list"
    aria-label="Transcript"
    slice={moment.transcript}
    guess={56}
    reveal={moment.selected.item}
    from={from}
    onFrom={onFrom}
  >
    {(item) => (
      <li
        key={item.key}
        class={`is-${item.kind}${item.depth ? ' nested' : ''}`}
        style={{ '--depth': item.depth }}
        aria-current={item.key === selection.selected}
      >
        <Content item={item} {...selection} />
      </li>
    )}
  </LongList>
);
