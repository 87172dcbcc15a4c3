import type { Outcome, Status } from '../../../machines/domain.ts';
import type { CallExtras, CallFacts, Entry, Phase, Tokens } from '../protocol.ts';

/** A bar on the timeline. It has no end while the work goes on. */
export interface Span {
  readonly phase: Phase;
  readonly start: number;
  end?: number | undefined;
}

/** What a request or a call did in one of the Thread's Runs. */
interface Track {
  readonly spans: Span[];
  /** The ids of its transitions, in order. */
  readonly path: string[];
  /** The path of its sub-agent's Run. */
  readonly inside: string[];
}

interface Common {
  readonly key: string;
  /** How many sub-agents down. */
  readonly depth: number;
}

interface Tracked extends Common {
  /** By the index of the Run. */
  readonly tracks: Map<number, Track>;
}

export interface Request extends Tracked {
  readonly kind: 'request';
  label: string;
  text: string;
  reasoning: string;
  readonly errors: string[];
  tokens?: Tokens | undefined;
}

export interface Call extends Tracked, CallFacts, CallExtras {
  readonly kind: 'call';
  readonly parent: Call | undefined;
  readonly items: Item[];
  agent?: string;
}

export interface Line extends Common {
  readonly kind: 'prompt' | 'note' | 'notice' | 'error' | 'output' | 'run';
  readonly text: string;
}

export type Item = Request | Call | Line;

/** A recorded Run, or a part of the Thread that is known only from its saved state. */
interface Chapter {
  readonly runId: string | undefined;
  readonly title: string;
  readonly path: string[];
  /** For each transition, the Run's own or not, how many entries lead up to and include it. */
  readonly stops: number[];
  end: number;
  readonly startAt: number;
  endAt: number;
  status?: Status;
}

const EARLIER_CALL: CallFacts = {
  ...{ tool: 'earlier call', toolId: '', args: '', edit: null, status: 'queued', settled: false },
  ...{ waitsFor: null, verdict: null, answers: [], tries: 0, output: null },
};

export const outcomeOf = ({ status }: Call): Outcome | undefined =>
  status === 'queued' || status === 'waiting' || status === 'answered' || status === 'started' ? undefined : status;

/** What the first entries of a Thread's log add up to. */
export class Story {
  readonly chapters: Chapter[] = [];
  readonly calls = new Map<string, Call>();
  readonly #items: Item[] = [];
  /** The latest request of each agent, by the call above it. */
  readonly #requests = new Map<string | undefined, Request>();
  /** The bars of this Run. */
  #spans: Span[] = [];
  #runs = 0;
  #length = 0;

  constructor(entries: readonly Entry[], length: number = entries.length) {
    while (this.#length < length) this.#add(entries[this.#length++] as Entry);
  }

  /** In reading order: a sub-agent's items follow the call that started it. */
  items(): Item[] {
    const flat = (items: Item[]): Item[] =>
      items.flatMap((item) => (item.kind === 'call' ? [item, ...flat(item.items)] : item));
    // A divider with nothing under it is left out.
    return flat(
      this.#items.filter(({ kind }, index, all) => kind !== 'run' || (all[index + 1]?.kind ?? 'run') !== 'run'),
    );
  }

  #place(under: string | undefined): { items: Item[]; depth: number; key: string; parent: Call | undefined } {
    const parent = under === undefined ? undefined : this.#call(under, undefined);
    return {
      items: parent?.items ?? this.#items,
      depth: parent ? parent.depth + 1 : 0,
      key: `#${this.#length}`,
      parent,
    };
  }

  #line(kind: Line['kind'], text: string, under?: string): void {
    const { items, depth, key } = this.#place(under);
    items.push({ kind, text, depth, key });
  }

  /** A log whose start was dropped speaks of calls that it never introduced. */
  #call(id: string, under: string | undefined): Call {
    let call = this.calls.get(id);
    if (!call) {
      const { items, depth, parent } = this.#place(under);
      call = { kind: 'call', key: id, depth, parent, items: [], tracks: new Map(), ...EARLIER_CALL };
      this.calls.set(id, call);
      items.push(call);
    }
    return call;
  }

  #request(under: string | undefined, isNew = false): Request {
    let request = isNew ? undefined : this.#requests.get(under);
    if (!request) {
      const { items, depth, key } = this.#place(under);
      request = {
        kind: 'request',
        key,
        depth,
        label: '',
        text: '',
        reasoning: '',
        errors: [],
        tracks: new Map(),
      };
      this.#requests.set(under, request);
      items.push(request);
    }
    return request;
  }

  #track({ tracks }: Tracked): Track {
    const index = this.chapters.length - 1;
    if (!tracks.has(index)) tracks.set(index, { spans: [], path: [], inside: [] });
    return tracks.get(index) as Track;
  }

  /** Ends an item's bar, and begins the next if there is a phase. */
  #phase(item: Tracked, at: number | undefined, phase?: Phase): void {
    const { spans } = this.#track(item);
    const last = spans.at(-1);
    if (at === undefined || (last && last.end === undefined && last.phase === phase)) return;
    if (last) last.end ??= at;
    if (!phase) return;
    spans.push({ phase, start: at });
    this.#spans.push(spans.at(-1) as Span);
  }

  #begin(runId: string | undefined, at = 0): void {
    const title = runId ? `Run ${++this.#runs}` : 'Saved';
    this.chapters.push({ runId, title, path: [], stops: [], end: 0, startAt: at, endAt: at });
    this.#line('run', runId ? title : 'From the saved state');
    this.#spans = [];
  }

  #add(entry: Entry): void {
    const { at, under } = entry;
    if (entry.type === 'start' && under === undefined) this.#begin(entry.runId, at);
    else if (entry.type === 'saved' || this.chapters.length === 0) this.#begin(undefined);
    const chapter = this.chapters.at(-1) as Chapter;
    chapter.end = this.#length;
    chapter.endAt = at ?? chapter.endAt;

    switch (entry.type) {
      case 'start':
        if (under !== undefined) this.#call(under, undefined).agent = entry.agent;
        break;
      case 'transition':
        chapter.stops.push(this.#length);
        if (entry.callId) this.#track(this.#call(entry.callId, under)).path.push(entry.id);
        else (under === undefined ? chapter.path : this.#track(this.#call(under, undefined)).inside).push(entry.id);
        break;
      case 'prompt':
      case 'note':
      case 'notice':
        this.#line(entry.type, entry.text, under);
        break;
      case 'request': {
        const request = this.#request(under, entry.attempt === 1);
        request.label = `request ${entry.step + 1} · ${entry.model}`;
        this.#phase(request, at, 'working');
        break;
      }
      case 'text-delta':
        this.#request(under).text += entry.text;
        break;
      case 'reasoning-delta':
        this.#request(under).reasoning += entry.text;
        break;
      case 'retry':
        Object.assign(this.#request(under), { text: '', reasoning: '' }).errors.push(entry.error);
        this.#phase(this.#request(under), at, 'retrying');
        break;
      case 'reply': {
        const { text, reasoning, tokens } = entry;
        this.#phase(Object.assign(this.#request(under, at === undefined), { text, reasoning, tokens }), at);
        break;
      }
      case 'call': {
        const call = Object.assign(this.#call(entry.id, under), entry.facts, entry.extras);
        if (entry.phase || outcomeOf(call) || at === undefined) this.#phase(call, at, entry.phase);
        break;
      }
      case 'finish':
        if (entry.output && under === undefined) this.#line('output', entry.output);
        if (entry.error) this.#line('error', entry.error, under);
        if (under === undefined) {
          chapter.status = entry.status;
          for (const span of this.#spans) span.end ??= at;
        }
    }
  }
}
