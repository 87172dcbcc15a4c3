import { captionOf } from './captions.ts';
import { chartOf } from './chart-view.ts';
import { itemOf, lineOf } from './items.ts';
import { placesAt } from './places.ts';
import type { Moment, MomentQuery } from './protocol.ts';
import { isOpen, Scene, type Subject } from './scene.ts';
import { sliceOf } from './slice.ts';
import { rowPlaces, timelineOf } from './timeline.ts';

const TRAIL = 12;

/** Everything that the page draws of a Thread after one entry of its journal. */
export function momentOf(subject: Subject, { at, focus, item, row }: MomentQuery, now: number): Moment {
  const scene = new Scene(subject, at, now);
  const { history, thread } = scene;
  const places = placesAt(history, thread, scene.at, (marker) => lineOf(scene, marker) !== undefined);
  const rows = rowPlaces(scene, places);
  const indexIn = (list: readonly { key: string }[]) => (focus ? list.findIndex(({ key }) => key === focus.key) : -1);
  const place = places[indexIn(places)];
  const call = place?.type === 'call' && place.call.id !== undefined ? place : undefined;
  const actor = place?.type === 'step' ? place : call;
  const trail = history.entries.slice(Math.max(0, scene.at - TRAIL), scene.at).reverse();
  return {
    at: scene.at,
    length: history.entries.length,
    trail: trail.map((entry) => ({ seq: entry.seq, at: entry.at, text: captionOf(history, entry) })),
    usage: thread.usage,
    transcript: sliceOf(places, item, (each) => itemOf(scene, each, focus?.key)),
    timeline: timelineOf(scene, rows, row, now),
    // What is selected inside a sub-agent, and is no call, has that sub-agent's Run as its chart.
    chart: actor ? chartOf(scene, actor, focus?.inside === true) : chartOf(scene, place?.above, true),
    selected: { item: indexIn(places), row: indexIn(rows), isOpenCall: call !== undefined && isOpen(call.call) },
  };
}
