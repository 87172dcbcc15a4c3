// Turns a place in a transcript into the text that the page shows.
import type { RunErrorCode } from '../../src/base/errors.ts';
import type { JournalEntry } from '../../src/thread/facts.ts';
import type { CallView, StepView } from '../../src/thread/view.ts';
import { counted } from '../wording.ts';
import type { EntryOf, Marker } from './history.ts';
import { type CallPlace, depthOf, type Place, type RequestPlace, type StepPlace } from './places.ts';
import type { CallItem, Exchange, Item, LineItem, RequestItem, StepItem } from './protocol.ts';
import { isOpen, type Scene } from './scene.ts';
import { clipped, partsText, shown, shownOutput } from './text.ts';

const BRIEF = 400;

/** A journal keeps only the code of a failure, since its text may quote a request or a secret. */
const FAILURES: Partial<Record<string, string>> = {
  request_limit: 'It made as many requests as `limits` allows.',
  tool_call_limit: 'It made as many calls as `limits` allows.',
  token_limit: 'It used as many tokens as `limits` allows.',
  cost_limit: 'It cost as much as `limits` allows.',
  tool_retries_exhausted: 'The model kept making calls that it had to correct.',
  output_retries_exhausted: 'The model kept giving output that was not valid.',
  content_filter: "The provider's content filter stopped the reply.",
  output_cut_off: 'The reply was cut off.',
  provider_error: 'A request to the model failed.',
  context_overflow: "The request did not fit the model's window.",
  callback_failed: "One of the program's own callbacks threw.",
  keeps_crashing: 'Its Runs kept dying, so a worker gave up on it.',
  store_failed: 'The store could not be read or written.',
} satisfies Partial<Record<RunErrorCode, string>>;

const REMARKS = {
  stop: undefined,
  paused: 'The provider paused its turn.',
  cutOff: 'The reply was cut off.',
  filtered: "The provider's content filter stopped the reply.",
  interrupted: 'The reply was interrupted.',
};

const KINDS = { work: 'step', undo: 'undo', ask: 'question', event: 'signal', timer: 'timer' };

export const labelOfStep = ({ kind, name }: StepView): string => `${KINDS[kind]} ${name}`;

/** A body is run from the top whenever it goes on, which is no new try. */
export const triesOf = (view: CallView | StepView): number =>
  'steps' in view && view.steps.length > 0 ? 1 : view.tries;

function stepItem(scene: Scene, place: StepPlace, isSelected: boolean): StepItem {
  const { key, step } = place;
  const { answers, tries, kind, status } = step;
  const hasValue = (status !== 'ok' && answers.length === 0) || kind === 'work' || kind === 'event';
  const output =
    hasValue && step.output ? shownOutput(step.output).slice(0, isSelected ? undefined : BRIEF) : undefined;
  return {
    kind: 'step',
    key,
    depth: depthOf(place),
    label: labelOfStep(step),
    acts: kind === 'work' || kind === 'undo',
    word: scene.wordOf(step),
    answers,
    tries,
    output,
  };
}

function validatedIn(entries: readonly JournalEntry[]): string | undefined {
  const latest = entries.findLast(
    (entry) => (entry.type === 'wait' && 'shown' in entry.wait) || (entry.type === 'answer' && entry.answer.args),
  );
  const args = latest?.type === 'wait' && 'shown' in latest.wait ? latest.wait.shown.args : undefined;
  return args && shown(args);
}

function callItem(scene: Scene, place: CallPlace, isSelected: boolean): CallItem {
  const { call, key } = place;
  const fit = (text: string | undefined) => (isSelected ? text : text?.slice(0, BRIEF));
  const entries = scene.entriesOf(call);
  const result = isOpen(call) ? undefined : entries.findLast((entry) => entry.type === 'result');
  // A sighting holds only the latest of a call, which is no part of an earlier moment.
  const latest = result ?? (scene.isLatest ? entries.at(-1) : undefined);
  const { progress, error, uncut } = scene.sighting(latest?.runId)?.calls.get(key) ?? {};
  return {
    kind: 'call',
    key,
    depth: depthOf(place),
    tool: call.tool,
    toolId: call.toolId,
    word: scene.wordOf(call),
    isOpen: isOpen(call),
    args: fit(shown(call.written)) as string,
    edit: fit(call.edit && shown(call.edit)),
    validated: fit(validatedIn(entries)),
    verdict: call.verdict,
    answers: call.answers,
    tries: triesOf(call),
    output: fit(call.output && shownOutput(call.output)),
    cutFrom: result?.result.cutFrom,
    progress: fit(progress),
    error: fit(error),
    uncut: fit(uncut),
  };
}

/** Whether whoever made a request was still at work. */
export const isAwaited = (scene: Scene, { request, above }: RequestPlace): boolean =>
  request?.chapter === scene.chapter && scene.runStatus === 'running' && (above === undefined || isOpen(above.call));

export function requestItem(scene: Scene, place: RequestPlace): RequestItem {
  const { key, request, reply } = place;
  const seen = request && scene.sighting(request.chapter.runId)?.requests.get(request.nth);
  const entries = request?.entries.filter(({ seq }) => seq <= scene.at) ?? [];
  const errors = [...(seen?.errors ?? [])];
  const exchanges = entries
    .filter((entry) => entry.type === 'request')
    .map(({ model, ms, usage, failed }): Exchange => ({ model, ms, usage, error: failed && (errors.shift() ?? '') }));
  const finish = entries.find((entry) => entry.type === 'reply')?.finish;
  const answered = finish && exchanges.at(-1) && { ...(exchanges.pop() as Exchange), error: undefined };
  const draft = scene.isLatest && !finish ? seen : undefined;
  const parts = reply?.parts.filter((part) => part.type !== 'call') ?? [];
  const reasoning = parts.flatMap((part) => (part.type === 'reasoning' ? part.text : [])).join('\n');
  const asks = entries[0]?.type === 'request-start';
  return {
    kind: 'request',
    key,
    depth: depthOf(place),
    number: request?.number,
    answered,
    others: exchanges,
    remark: finish ? REMARKS[finish] : !asks ? undefined : isAwaited(scene, place) ? 'No reply yet.' : 'No reply came.',
    text: draft ? clipped(draft.text) : partsText(parts),
    reasoning: clipped(draft?.reasoning ?? reasoning),
  };
}

function compactionText({ compaction }: EntryOf<'compacted'>): string {
  const { from, cleared } = compaction;
  const changes = [
    from > 0 && `a summary stands in for the first ${counted(from, 'message')}`,
    cleared > from &&
      `large results are cleared from the ${from > 0 ? 'next' : 'first'} ${counted(cleared - from, 'message')}`,
  ];
  return `History was compacted: ${changes.filter(Boolean).join(', and ') || 'nothing could be dropped'}.`;
}

/** `undefined` if there is nothing to say, as for a Run that ended well. */
export function lineOf(scene: Scene, { entry, chapter }: Marker): Pick<LineItem, 'kind' | 'text'> | undefined {
  if (chapter) return scene.history.chapters.length > 1 ? { kind: 'run', text: `Run ${chapter.number}` } : undefined;
  if (entry.type === 'compacted') return { kind: 'compaction', text: compactionText(entry) };
  if (entry.type === 'output' && 'value' in entry.source) return { kind: 'output', text: shown(entry.source.value) };
  if (entry.type === 'signal')
    return {
      kind: 'notice',
      text: `The signal '${entry.signal.name}' came, with ${shown(entry.signal.value ?? null)}.`,
    };
  if (entry.type === 'remember') {
    const { toolId, by = 'Someone' } = entry.remembered;
    return { kind: 'notice', text: `${by} always allows such calls of ${toolId} in this Thread.` };
  }
  if (entry.type !== 'run-end') return undefined;
  const { warnings = [], error } = scene.sighting(entry.runId) ?? {};
  const { status, code = 'internal' } = entry;
  if (status === 'failed') {
    const reason = error ?? `${code}: ${FAILURES[code] ?? 'The program that ran it was given the whole error.'}`;
    return { kind: 'error', text: [`The Run failed with ${reason}`, ...warnings].join('\n') };
  }
  const lines = status === 'cancelled' ? ['The Run was cancelled.', ...warnings] : warnings;
  return lines.length > 0 ? { kind: 'notice', text: lines.join('\n') } : undefined;
}

export function itemOf(scene: Scene, place: Place, selected: string | undefined): Item {
  if (place.type === 'call') return callItem(scene, place, place.key === selected);
  if (place.type === 'step') return stepItem(scene, place, place.key === selected);
  if (place.type === 'request') return requestItem(scene, place);
  const where = { key: place.key, depth: depthOf(place) };
  if (place.type === 'prompt') return { ...where, kind: 'prompt', text: partsText(place.content) };
  if (place.type === 'note') return { ...where, kind: 'note', text: clipped(place.text) };
  return { ...where, ...(lineOf(scene, place.marker) as Pick<LineItem, 'kind' | 'text'>) };
}
