// A transcript in reading order: the projection's entries, with the journal's markers between them.
import type { UserPart } from '../../src/thread/messages.ts';
import type { Thread } from '../../src/thread/thread.ts';
import { type CallView, type Entry, type StepView, viewOf } from '../../src/thread/view.ts';
import { type History, type Marker, type Request, sizeOf } from './history.ts';

type Reply = Extract<Entry, { type: 'reply' }>;

interface Where {
  readonly key: string;
  /** The call whose sub-agent or body this is in. */
  readonly above: CallPlace | undefined;
}

export interface CallPlace extends Where {
  readonly type: 'call';
  readonly call: CallView;
}

export interface StepPlace extends Where {
  readonly type: 'step';
  readonly above: CallPlace;
  readonly step: StepView;
}

export interface RequestPlace extends Where {
  readonly type: 'request';
  readonly request: Request | undefined;
  readonly reply: Reply | undefined;
}

export type Place =
  | CallPlace
  | StepPlace
  | RequestPlace
  | (Where & { readonly type: 'prompt'; readonly content: readonly UserPart[] })
  | (Where & { readonly type: 'note'; readonly text: string })
  | (Where & { readonly type: 'marker'; readonly marker: Marker });

export const depthOf = ({ above }: Where): number => (above ? 1 + depthOf(above) : 0);

const keyOf = (request: Request): string => `request ${request.entries[0]?.seq}`;

/** Everything that the Thread held after entry `at`. A marker of which `shows` says no is left out. */
export function placesAt(history: History, thread: Thread, at: number, shows: (marker: Marker) => boolean): Place[] {
  const places: Place[] = [];

  function addMarker(marker: Marker, above: CallPlace | undefined): void {
    const { request, entry, chapter } = marker;
    if (request) {
      const isInHistory = request.reply && request.reply.seq <= at && request.reply.content.length > 0;
      if (!isInHistory) places.push({ type: 'request', key: keyOf(request), above, request, reply: undefined });
    } else if (shows(marker)) {
      if (chapter) dropEmptyDivider();
      places.push({ type: 'marker', key: `${chapter ? 'run' : entry.type} ${entry.seq}`, above, marker });
    }
  }

  function dropEmptyDivider(): void {
    const last = places.at(-1);
    if (last?.type === 'marker' && last.marker.chapter) places.pop();
  }

  function read(view: readonly Entry[], above: CallPlace | undefined): void {
    const { markers = [], replies } = history.lanes.get(above?.key) ?? {};
    let [position, next] = [0, 0];
    const coming = (): Marker | undefined => ((markers[next]?.entry.seq ?? Infinity) <= at ? markers[next] : undefined);
    const catchUp = (): void => {
      for (; (coming()?.position ?? Infinity) <= position; next++) addMarker(markers[next] as Marker, above);
    };

    for (const entry of view) {
      const [start, end] = [position, position + sizeOf(entry)];
      // One entry may hold the prompts of several Runs.
      while (position < end) {
        catchUp();
        const [key, from] = [`${above?.key ?? 'part'} ${position}`, position];
        position = Math.min(end, coming()?.position ?? end);
        if (entry.type === 'note') places.push({ type: 'note', key, above, text: entry.text });
        else if (entry.type === 'reply') addReply(entry, replies?.get(entry.message), key, above);
        else places.push({ type: 'prompt', key, above, content: entry.content.slice(from - start, position - start) });
      }
    }
    position = Number.MAX_SAFE_INTEGER;
    catchUp();
  }

  function addReply(reply: Reply, request: Request | undefined, key: string, above: CallPlace | undefined): void {
    places.push({ type: 'request', key: request ? keyOf(request) : key, above, request, reply });
    for (const call of reply.parts) {
      if (call.type !== 'call') continue;
      const place: CallPlace = { type: 'call', key: call.id ?? `${key} ${call.toolCallId}`, above, call };
      places.push(place);
      for (const step of call.steps) places.push({ type: 'step', key: step.id, above: place, step });
      if (call.subagent) read(call.subagent, place);
    }
  }

  read(viewOf(thread), undefined);
  dropEmptyDivider();
  return places;
}
