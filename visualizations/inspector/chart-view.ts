// Which states the journal shows a Run or a call to have been in.
import type { JournalEntry } from '../../src/thread/facts.ts';
import type { MachineName } from '../graph.ts';
import { chart } from './charts.ts';
import { transcriptIn } from './history.ts';
import { labelOfStep } from './items.ts';
import type { CallPlace, StepPlace } from './places.ts';
import type { ChartView } from './protocol.ts';
import { Router } from './route.ts';
import { isOpen, type Scene } from './scene.ts';

const WAITS = {
  approval: 'awaitingApproval',
  client: 'awaitingClient',
  subagent: 'awaitingSubagent',
  step: 'awaitingStep',
  event: 'awaitingEvent',
  timer: 'awaitingTimer',
};

const ONLY_AS_STOP = {
  run: /^run\.(requesting|recovering|dispatching)/,
  'tool-call': /^call\.(starting|awaiting|backingOff|undoing|reconciling)/,
};

const routers = new Map<MachineName, Router>();

function routerOf(machine: MachineName): Router {
  if (!routers.has(machine))
    routers.set(machine, new Router(JSON.parse(chart(machine, 'json')), ONLY_AS_STOP[machine]));
  return routers.get(machine) as Router;
}

function* callStops({ isStored }: Scene, entries: readonly JournalEntry[], isStep: boolean): Generator<string> {
  let [runId, waited] = [entries[0]?.runId, undefined as string | undefined];
  let isSubagent = false;
  for (const [index, entry] of entries.entries()) {
    // An answer is written by whoever gives it, and moves no actor.
    if (['answer', 'vote', 'settled'].includes(entry.type)) continue;
    if (entry.type === 'reopened') {
      const before = entries[index - 1];
      yield* before?.type === 'result' && before.unwinding ? ['', 'undoing'] : [''];
      [runId, waited] = [entry.runId, undefined];
      continue;
    }
    if (entry.runId !== runId) yield* waited ? ['', waited] : [''];
    runId = entry.runId;
    waited = entry.type === 'wait' ? WAITS[entry.wait.for] : undefined;
    isSubagent ||= entry.type === 'subagent';
    if (waited) yield waited;
    else if (entry.type === 'wait-end' && !isStep) yield 'validating';
    else if (entry.type === 'backoff') yield 'backingOff';
    else if (entry.type === 'result') yield entry.outcome;
    else if (entry.type === 'check') yield 'checkingPolicy';
    // A sub-agent that goes on has no entry to say so.
    const goesOn = isSubagent && entry.type === 'check' && entry.verdict.decision !== 'deny';
    if (entry.type !== 'intent' && entry.type !== 'subagent' && !goesOn) continue;
    if (isStored || isStep) yield 'starting';
    // A client's call has an intent although it never executes here.
    const next = entries[index + 1];
    if (next?.type !== 'wait' || next.wait.for !== 'client') yield 'executing';
  }
}

const pauseOf = ({ isStored }: Scene): string[] => [
  ...(isStored ? ['dispatching.releasing'] : []),
  'dispatching.paused',
];

/** The stops of the Run that had the transcript `under`, among these entries. */
function* runStops(scene: Scene, entries: readonly JournalEntry[], under: string | undefined): Generator<string> {
  const { history } = scene;
  let hasBegun = false;
  for (const entry of entries) {
    const { type, seq } = entry;
    const call = 'id' in entry && type !== 'prompt' ? history.calls.get(entry.id as string) : undefined;
    if ((call ? call.under : transcriptIn(entry)) !== under) continue;
    if (type === 'run-start') yield 'preparing.claiming';
    else if (type === 'request-start') yield* entry.attempt > 1 ? ['recovering', 'requesting'] : ['requesting'];
    else if (type === 'request' && entry.failed && isTriedAgain(scene, entry)) yield 'recovering';
    else if (type === 'step-start') yield 'dispatching.running';
    else if (type === 'step-end' && !wasCutShort(scene, entry)) yield 'saving';
    else if (type === 'output') yield 'validatingOutput';
    else if (type === 'run-end' && entry.status === 'suspended' && !hasBegun && scene.thread.open.size > 0)
      yield* ['dispatching.running', entry.status];
    else if (type === 'run-end') yield entry.status;
    else if (call && !hasBegun && !['answer', 'vote', 'result', 'settled'].includes(type)) yield 'dispatching.running';
    hasBegun ||= type === 'request-start';
    if (under === undefined && history.pauses.has(seq - 1)) yield 'dispatching.running';
    if (under === undefined && history.pauses.has(seq)) yield* pauseOf(scene);
  }
}

/** A step is closed too when its Run ends in the middle of it. */
function wasCutShort({ history }: Scene, { seq }: JournalEntry): boolean {
  const [before, next] = [history.entries[seq - 2], history.entries[seq]];
  return (
    next?.type === 'turn-stopped' && before?.type === 'result' && ['cancelled', 'unknown'].includes(before.outcome)
  );
}

/** A Run that gives up on a request says so in the same breath. */
function isTriedAgain({ history }: Scene, { seq, runId }: JournalEntry): boolean {
  const next = history.entries[seq];
  return next === undefined || (next.runId === runId && !['turn-stopped', 'run-end', 'result'].includes(next.type));
}

function stopsOfOwnRun(scene: Scene): string[] {
  const { chapter, history, at, runStatus } = scene;
  if (!chapter) return runStatus ? [runStatus] : [];
  const stops = [...runStops(scene, history.entries.slice(chapter.first.seq - 1, at), undefined)];
  const hasEnded = history.entries[at - 1]?.type === 'run-end';
  return runStatus === 'paused' && !hasEnded ? [...stops, ...pauseOf(scene)] : stops;
}

/** A sub-agent's Run has no entry for its ending: its call's says how it went. */
function stopsOfSubagent(scene: Scene, { key, call }: CallPlace): string[] {
  const own = scene.entriesOf(call);
  const start = own.findLast(({ type }) => type === 'subagent' || type === 'wait-end');
  const stops = start ? [...runStops(scene, scene.history.entries.slice(start.seq, scene.at), key)] : [];
  if (call.status === 'waiting') return [...stops, 'suspended'];
  if (isOpen(call)) return stops;
  return [...stops, call.status === 'ok' ? 'completed' : call.status === 'failed' ? 'failed' : 'cancelled'];
}

function stopsOfCall(scene: Scene, place: CallPlace | StepPlace): string[] {
  const call = place.type === 'call' ? place.call : place.step;
  const stops = [...callStops(scene, scene.entriesOf(call), place.type === 'step')];
  if (scene.wordOf(call) === 'unknown' && isOpen(call)) return [...stops, '', 'unknown'];
  if (stops.length > 0) return stops;
  // It is older than the journal, so only where it stands is known.
  return call.pending ? [WAITS[call.pending.kind]] : isOpen(call) ? [] : [call.status];
}

function crumbsTo(place: CallPlace | StepPlace | undefined): Omit<ChartView['crumbs'][number], 'isShown'>[] {
  if (!place) return [{ name: 'Run' }];
  if (place.type === 'step')
    return [...crumbsTo(place.above), { name: labelOfStep(place.step), focus: { key: place.key } }];
  const { key, call, above } = place;
  const inside = call.subagent ? [{ name: `Run of ${call.tool}`, focus: { key, inside: true } }] : [];
  return [...crumbsTo(above), { name: call.tool, focus: { key } }, ...inside];
}

export function chartOf(scene: Scene, place: CallPlace | StepPlace | undefined, wantsInside: boolean): ChartView {
  const inside = wantsInside && place?.type === 'call';
  const machine = place && !inside ? 'tool-call' : 'run';
  const stops = !place ? stopsOfOwnRun(scene) : inside ? stopsOfSubagent(scene, place) : stopsOfCall(scene, place);
  const marks = routerOf(machine).marksOf(stops);
  const isKnown = place ? scene.history.calls.has(place.key) : scene.chapter !== undefined;
  const crumbs = crumbsTo(place).map(({ name, focus }) => {
    const isShown = focus?.key === place?.key && (focus?.inside === true) === inside;
    return { name, ...(focus && { focus }), isShown };
  });
  return { machine, marks: isKnown ? marks : { taken: [], state: stops.length > 0 ? marks.state : undefined }, crumbs };
}
