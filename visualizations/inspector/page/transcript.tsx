import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { counted, legible, visible } from '../../wording.ts';
import { Badge, wordOfCall } from './badge.tsx';
import { answerText, indented, tokensText, verdictText } from './format.ts';
import { isAtEnd } from './scroll.ts';
import { type Call, type Item, outcomeOf, type Request } from './story.ts';

/** Only this many items are in the document at once. */
const WINDOW = 50;

const HEADINGS = { prompt: 'Prompt', note: 'Note from runchart to the model', output: 'Output' };

interface Selection {
  readonly selected: string | undefined;
  onSelect(key: string | undefined): void;
}

function settledText({ answers }: Call): string {
  const last = answers.at(-1)?.type;
  if (last === 'resolve') return 'Its outcome was unknown. It took effect.';
  if (last === 'reject') return 'Its outcome was unknown. It did not take effect.';
  return 'Its outcome was unknown, until it was repeated under the same key.';
}

function CallDetails({ call }: { call: Call }) {
  const { toolId, key, args, edit, verdict, answers, tries, progress, output, error, cutFrom, uncut } = call;
  const code = (text: string | null | undefined, spelt = legible) => text && <pre>{spelt(indented(text))}</pre>;
  const lines = (texts: string[]) => texts.length > 0 && [...new Set(texts)].map((text) => <p key={text}>{text}</p>);
  const isOk = call.status === 'ok';
  const rows = Object.entries({
    Arguments: code(args, visible),
    Check: verdict && verdictText(verdict),
    Answers: lines(answers.map(answerText)),
    'Edited to': code(edit, visible),
    Tries: tries > 1 && tries,
    Progress: !outcomeOf(call) && progress,
    Result: code(uncut ?? (isOk ? output : null)),
    Error: code(error),
    Cut: cutFrom !== undefined && `The model was given only a part of the ${counted(cutFrom, 'byte')}.`,
    'Model saw': (uncut !== undefined || !isOk) && code(output),
    Settled: call.settled && settledText(call),
    Ids: <code class="soft">{`${toolId}  ${key}`}</code>,
  });
  return (
    <dl class="facts">
      {rows.flatMap(([name, value]) => (value ? [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>] : []))}
    </dl>
  );
}

function CallCard({ call, selected, onSelect }: { call: Call } & Selection) {
  const isOpen = selected === call.key;
  const { verdict } = call;
  const ending = call.settled ? settledText(call) : call.error || call.output;
  const remarks = [
    verdict && verdict.decision !== 'allow' && verdictText(verdict),
    ...call.answers.map(answerText),
    call.edit && 'edited',
    call.tries > 1 && `${call.tries} tries`,
    call.cutFrom !== undefined && `cut from ${counted(call.cutFrom, 'byte')}`,
  ].filter(Boolean);
  return (
    <div class="call">
      <button type="button" aria-expanded={isOpen} onClick={() => onSelect(isOpen ? undefined : call.key)}>
        <b>{visible(call.tool)}</b>
        <code class="clip">{visible((call.edit ?? call.args).slice(0, 200))}</code>
        <Badge word={wordOfCall(call)} />
        {!isOpen && remarks.length > 0 && <span class="clip wide soft">{remarks.join(' · ')}</span>}
        {!isOpen && ending && <code class="clip wide">→ {legible(ending.slice(0, 200))}</code>}
      </button>
      {isOpen && <CallDetails call={call} />}
    </div>
  );
}

const Reply = ({ request: { label, tokens, errors, reasoning, text } }: { request: Request }) => (
  <>
    <h3>
      Model <span class="soft">{[label, tokens && tokensText(tokens)].filter(Boolean).join(' · ')}</span>
    </h3>
    {errors.map((error, index) => (
      <p key={index} class="problem">{`Try ${index + 1} failed. ${error}`}</p>
    ))}
    {reasoning && <p class="prose reasoning">{reasoning}</p>}
    {text && <p class="prose">{text}</p>}
  </>
);

function Content({ item, ...selection }: { item: Item } & Selection) {
  if (item.kind === 'call') return <CallCard call={item} {...selection} />;
  if (item.kind === 'request') return <Reply request={item} />;
  if (item.kind === 'run') return <h3>{item.text}</h3>;
  if (item.kind === 'notice' || item.kind === 'error')
    return <p class={item.kind === 'error' ? 'problem' : 'notice'}>{item.text}</p>;
  return (
    <>
      <h3>{HEADINGS[item.kind]}</h3>
      {item.kind === 'output' ? <pre>{legible(indented(item.text))}</pre> : <p class="prose">{item.text}</p>}
    </>
  );
}

/** It follows the end of the conversation until the reader scrolls away or selects something. */
export function Transcript({ items, ...selection }: { items: readonly Item[] } & Selection) {
  const { selected } = selection;
  const list = useRef<HTMLOListElement>(null);
  const follows = useRef(true);
  const [pinned, setPinned] = useState<number>();
  const last = Math.max(0, items.length - WINDOW);
  const from = Math.min(pinned ?? last, last);
  const index = items.findIndex(({ key }) => key === selected);
  const isShown = index >= from && index < from + WINDOW;

  useEffect(() => {
    if (index >= 0) setPinned(isShown ? from : Math.max(0, index - WINDOW / 2));
    else if (from === last) setPinned(undefined);
  }, [selected]);
  useEffect(
    () => list.current?.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'nearest' }),
    [selected, isShown],
  );
  useLayoutEffect(() => {
    if (follows.current && pinned === undefined && !selected) list.current?.scrollTo(0, list.current.scrollHeight);
  });

  const turn = (by: number, hidden: number, word: string) =>
    hidden > 0 && (
      <li class="more">
        <button type="button" onClick={() => setPinned(from + by >= last ? undefined : Math.max(0, from + by))}>
          {counted(hidden, `${word} item`)}
        </button>
      </li>
    );
  return (
    <ol
      ref={list}
      class="transcript"
      aria-label="Transcript"
      onScroll={({ currentTarget }) => {
        follows.current = isAtEnd(currentTarget);
      }}
    >
      {turn(-WINDOW / 2, from, 'earlier')}
      {items.slice(from, from + WINDOW).map((item) => (
        <li
          key={item.key}
          class={`is-${item.kind}${item.depth ? ' nested' : ''}`}
          style={{ '--depth': item.depth }}
          aria-current={item.key === selected}
        >
          <Content item={item} {...selection} />
        </li>
      ))}
      {turn(WINDOW / 2, last - from, 'later')}
    </ol>
  );
}
