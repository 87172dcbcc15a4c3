// The requests and calls of one Run as bars, from the times of their entries.
import type { JournalEntry } from '../../src/thread/facts.ts';
import type { Chapter } from './history.ts';
import { isAwaited, labelOfStep, requestItem, triesOf } from './items.ts';
import { type CallPlace, depthOf, type Place, type RequestPlace, type StepPlace } from './places.ts';
import type { Row, RunTab, Span, Timeline } from './protocol.ts';
import type { Scene } from './scene.ts';
import { sliceOf } from './slice.ts';

/** How many Runs to each side of the one that is shown get a tab. */
const NEAR = 2;

export type RowPlace = CallPlace | StepPlace | RequestPlace;

/** The bar that an entry begins. `none` only ends the one before, and `undefined` leaves that as it is. */
function phaseOf(entry: JournalEntry): Span['phase'] | 'none' | undefined {
  switch (entry.type) {
    case 'request-start':
    case 'intent':
    case 'subagent':
    case 'wait-end':
    case 'reopened':
      return 'working';
    case 'request':
      return entry.failed && 'retrying';
    case 'backoff':
      return 'retrying';
    case 'wait':
      return 'waiting';
    case 'reply':
    case 'result':
      return 'none';
    default:
      return undefined;
  }
}

/** Only a wait lasts from one Run into the next. */
function spansOf(entries: readonly JournalEntry[], { first, runId }: Chapter, elapsed: number): Span[] {
  const changes = entries.filter(phaseOf);
  const offset = (at: number): number => Math.max(0, Math.min(elapsed, at - first.at));
  const spans: Span[] = [];
  for (const [index, entry] of changes.entries()) {
    const [phase, next] = [phaseOf(entry) as Span['phase'] | 'none', changes[index + 1]];
    const isCarried = phase === 'waiting' && entry.seq < first.seq && (next?.seq ?? Infinity) > first.seq;
    if (phase === 'none' || (entry.runId !== runId && !isCarried)) continue;
    const start = spans.at(-1)?.phase === phase ? (spans.pop() as Span).start : offset(entry.at);
    spans.push({ phase, start, end: next ? offset(next.at) : elapsed });
  }
  return spans;
}

/** A request is on the timeline of its Run, and a call on that of every Run in which it was open. */
export function rowPlaces({ history, chapter }: Scene, places: readonly Place[]): RowPlace[] {
  return places.filter((place): place is RowPlace => {
    if (place.type === 'request') return chapter !== undefined && place.request?.chapter === chapter;
    const known = (place.type === 'call' || place.type === 'step') && history.calls.get(place.key);
    if (!known || !chapter) return false;
    const isBefore = ({ seq }: JournalEntry): boolean => seq < chapter.first.seq;
    const turns = known.entries.filter(({ type }) => type === 'result' || type === 'reopened');
    const wasOpen = turns.findLast(isBefore)?.type !== 'result';
    return wasOpen || turns.some(({ runId }) => runId === chapter.runId);
  });
}

function rowOf(scene: Scene, place: RowPlace, elapsed: number): Row {
  const where = { key: place.key, depth: depthOf(place), kind: place.type };
  const chapter = scene.chapter as Chapter;
  if (place.type !== 'request') {
    const [view, label] = place.type === 'call' ? [place.call, place.call.tool] : [place.step, labelOfStep(place.step)];
    const spans = spansOf(scene.entriesOf(view), chapter, elapsed);
    return { ...where, label, word: scene.wordOf(view), tries: triesOf(view), usage: undefined, spans };
  }
  const entries = place.request?.entries.filter(({ seq }) => seq <= scene.at) ?? [];
  const { number, answered, others } = requestItem(scene, place);
  const model = (answered ?? others.at(-1))?.model;
  const spans = spansOf(entries, chapter, elapsed);
  const isTryingOn = isAwaited(scene, place);
  const hasFailed = !answered && others.at(-1)?.error !== undefined && entries.at(-1)?.type === 'request';
  return {
    ...where,
    label: [`request ${number}`, model].filter(Boolean).join(' · '),
    word: answered ? undefined : hasFailed ? (isTryingOn ? 'retrying' : 'failed') : isTryingOn ? 'running' : undefined,
    tries: entries.filter(({ type }) => type === 'request-start').length,
    usage: (answered ?? (hasFailed ? undefined : others.at(-1)))?.usage,
    spans: hasFailed && !isTryingOn ? spans.slice(0, -1) : spans,
  };
}

function tabsOf(scene: Scene): RunTab[] {
  const { chapters } = scene.history;
  const shown = scene.chapter?.number ?? 0;
  return chapters
    .filter(({ number }) => number === 1 || number === chapters.length || Math.abs(number - shown) <= NEAR)
    .map((each) => ({ number: each.number, runId: each.runId, status: scene.statusOf(each), last: each.last.seq }));
}

export function timelineOf(scene: Scene, rows: readonly RowPlace[], from: number | undefined, now: number): Timeline {
  const { chapter } = scene;
  const ms = chapter ? Math.max(0, (scene.isUnderWay(chapter) ? now : chapter.last.at) - chapter.first.at) : 0;
  const elapsed = chapter ? Math.max(0, Math.min(ms, scene.time - chapter.first.at)) : 0;
  const slice = sliceOf(rows, from, (place) => rowOf(scene, place, elapsed));
  return { runs: tabsOf(scene), run: chapter?.number ?? 0, ms, elapsed, rows: slice };
}
