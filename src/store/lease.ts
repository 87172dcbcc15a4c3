import type { Status } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';
import { apply } from '../thread/apply.ts';
import { hasFailedUndo } from '../thread/body.ts';
import { dueAtOf } from '../thread/due.ts';
import type { Fact, JournalEntry, Origin } from '../thread/facts.ts';
import type { ThreadState } from '../thread/format.ts';
import type { CallRef, Thread } from '../thread/thread.ts';
import { unknownCallsIn } from '../thread/view.ts';
import type { ThreadStatus, ThreadWrite } from './contract.ts';
import { DRAFTS, type Inbox, type Position, pagesBetween, type Standing, type Summary, storeFailed } from './layout.ts';
import { pendingJson } from './pending-json.ts';
import { conversionStamp, type Found, remember } from './read.ts';
import type { Extent } from './recent.ts';
import { conflict, type Session } from './session.ts';
import { partsFor } from './snapshot.ts';
import { type Store, storedState } from './store.ts';

export interface Holder {
  /** Unique. It is the `runId` of this holder's entries, and the start of every version that it writes. */
  readonly id: string;
  readonly agent: string;
  /** The version that it found, if it only adds late results. That then starts its versions, in place of `id`. */
  readonly amends?: string;
  /** It only adds to a Thread that a live Run has paused, which that Run follows. */
  readonly leavesWatched?: boolean | undefined;
  now(): number;
  /** Called when a write has taken the lease, as opposed to keeping it. */
  onTaken?(): void;
  /** Called when a `save` has failed. */
  onFault?(error: RunchartError): void;
  /** Asked before the store first gets a pause that it has not been guarding. */
  beforeImport?(waits: readonly CallRef[]): unknown;
}

/** Whether a Thread has had no write since this version, apart from late results. */
export const isStillAt = (row: { readonly version: string }, version: string): boolean =>
  row.version === version || row.version.startsWith(`${version}+`);

/** Whether a Run with this id made a Thread's latest write, apart from late results. */
export const wasWrittenBy = ({ version }: { readonly version: string }, runId: string | undefined): boolean =>
  runId !== undefined && version.startsWith(`${runId}:`);

/**
 * A session on a stored Thread. Each write appends the facts since the last, and is a compare-and-swap on the version
 * that the last one wrote, so after anyone else has written or deleted the Thread, every write fails. Writes go one at
 * a time, and all the saves that were asked for in the meantime share the next.
 */
export class LeaseSession implements Session {
  readonly thread: Thread;
  readonly isGuarded = true;
  readonly hasDiverged = false;
  readonly #store: Store;
  readonly #holder: Holder;

  // What the store has.
  #version: string | undefined;
  #position: Position;
  #extent: Extent;
  #written: ThreadStatus | undefined;
  #heldUntil = 0;

  // What the next write brings.
  #unwritten: { readonly at: number; readonly runId: string; readonly fact: Fact | Origin }[] = [];
  #drop: readonly string[];
  /** The keys of all the mail that has been taken, since a read may have begun before a write dropped it. */
  #taken: Set<string> | undefined;
  #wanted: ThreadStatus = 'running';

  #writes = 0;
  #last: Promise<unknown> = Promise.resolve();
  #next: Promise<void> | undefined;
  #isEnding = false;
  #fenced: RunchartError | undefined;
  #asFound: ThreadState | undefined;
  #witnesses: readonly ((fact: Fact) => void)[] | undefined;

  /** Without `found`, the store does not have the Thread yet. */
  constructor(store: Store, thread: Thread, found: Found | undefined, holder: Holder) {
    this.thread = thread;
    this.#store = store;
    this.#holder = holder;
    this.#version = found?.row.version;
    this.#position = found?.position ?? { seq: 0, journalId: holder.id };
    this.#extent = { snapshot: found?.snapshot ?? 0, tail: found?.tail ?? 0 };
    const drafts = found?.notes.flatMap(([key]) => (key.startsWith(DRAFTS) ? key : [])) ?? [];
    this.#drop = [...(found?.obsolete ?? []), ...drafts];
    if (found?.position) return;
    const isNew = thread.revision === 0 && thread.root.messages.length === 0;
    const fact: Origin =
      isNew && !found ? { type: 'created', threadId: thread.id } : { type: 'imported', state: thread.export() };
    this.#unwritten.push({ ...(found ? conversionStamp(found) : { at: holder.now(), runId: holder.id }), fact });
  }

  /** A process that was frozen after its last write finds this false, and must write again before it starts anything. */
  get isHeld(): boolean {
    return this.#written === 'running' && this.#fenced === undefined && this.#holder.now() < this.#heldUntil;
  }

  get isLost(): boolean {
    return this.#asFound !== undefined;
  }

  /** Whether a write has found that someone else wrote first. */
  get isFenced(): boolean {
    return this.#fenced !== undefined;
  }

  get seq(): number {
    return this.#position.seq;
  }

  /** Whether a version is one that this session wrote or knows. */
  knows(row: { readonly version: string }): boolean {
    return row.version === this.#version || wasWrittenBy(row, this.#holder.id);
  }

  /** The mail that is new. The caller records what it says, and the write that saves that drops it. */
  takeMail(inbox: Inbox): Inbox {
    const fresh = inbox.filter(([key]) => !this.#taken?.has(key));
    for (const [key] of fresh) this.#taken = (this.#taken ?? new Set()).add(key);
    if (fresh.length > 0) this.#drop = [...this.#drop, ...fresh.map(([key]) => key)];
    return fresh;
  }

  /** Whether it has given up its lease and saved everything, so that others may write the Thread. */
  get isResting(): boolean {
    return (
      this.#written === 'suspended' && this.#wanted === 'suspended' && this.#unwritten.length === 0 && !this.#isEnding
    );
  }

  /** Takes in what others have written while it was resting. */
  follow(entries: readonly JournalEntry[], version: string): void {
    for (const entry of entries) apply(this.thread, entry as Fact);
    this.#position = { ...this.#position, seq: this.#position.seq + entries.length };
    this.#version = version;
  }

  /** The fence does that. */
  claimStep(): void {}

  witness(listener: (fact: Fact) => void): void {
    this.#witnesses = [...(this.#witnesses ?? []), listener];
  }

  record(fact: Fact): void {
    if (this.#witnesses) for (const witness of this.#witnesses) witness(fact);
    apply(this.thread, fact);
    // A capability that sets its state many times between two writes costs the journal only the last value.
    const last = this.#unwritten.at(-1)?.fact;
    if (
      fact.type === 'state' &&
      last?.type === 'state' &&
      last.in === fact.in &&
      last.namespace.id === fact.namespace.id
    )
      this.#unwritten.pop();
    this.#unwritten.push({ at: this.#holder.now(), runId: this.#holder.id, fact });
  }

  async take(waits: readonly CallRef[], change: () => void): Promise<void> {
    const before = this.isHeld ? undefined : this.#export();
    const importing = this.#version === undefined ? this.#holder.beforeImport?.(waits) : undefined;
    try {
      if (importing) await importing;
      change();
      await this.#save('running');
    } catch (error) {
      this.#asFound ??= before;
      throw error;
    }
  }

  giveUp(): void {
    this.record({ type: 'resumed' });
  }

  save(status?: 'running' | 'suspended'): Promise<boolean> | undefined {
    if (this.#isEnding) return undefined;
    return this.#save(status).then(
      () => true,
      (error) => {
        this.#holder.onFault?.(error);
        return false;
      },
    );
  }

  /** `crashed` leaves a Thread that was found so as it was. */
  end(status: Status | 'crashed' | 'stuck'): Promise<void> {
    this.#isEnding = true;
    return this.#save(status);
  }

  state(): ThreadState {
    if (this.#asFound) return this.#asFound;
    const state = this.#export();
    return this.#isEnding && this.#unwritten.length > 0 ? Object.assign(state, { unsaved: this.#holder.id }) : state;
  }

  #export(): ThreadState {
    return this.#version === undefined ? this.thread.export() : storedState(this.thread);
  }

  #save(status = this.#wanted): Promise<void> {
    this.#wanted = status;
    if (this.#next === undefined) {
      this.#next = this.#last.then(() => this.#write());
      this.#last = this.#next.catch(() => {});
    }
    return this.#next;
  }

  async #write(): Promise<void> {
    this.#next = undefined;
    if (this.#fenced) throw this.#fenced;
    if (this.#asFound) throw conflict(this.thread.id);
    const { thread } = this;
    const { backend, leaseMs } = this.#store;
    const status = this.#wanted;
    const facts = this.#unwritten;
    const drop = this.#drop;
    if (facts.length + drop.length === 0 && status !== 'running' && status === this.#written) return;

    this.#unwritten = [];
    const { seq: after, journalId } = this.#position;
    const entries = facts.map(({ at, runId, fact }, index) => ({ seq: after + index + 1, at, runId, ...fact }));
    const position = { seq: after + entries.length, journalId };
    const { parts, extent } = partsFor(thread, entries, after, this.#extent, status !== 'running');
    const isAtRest = status !== 'running' && status !== 'crashed' && status !== 'stuck';
    const dueAt = isAtRest ? dueAtOf(thread, status) : Infinity;
    const summary: Omit<Summary, 'pending'> & Standing & Position = {
      agent: this.#holder.agent,
      usage: thread.usage,
      hasOpenCalls: (isAtRest && thread.openCalls().length > 0) || undefined,
      hasFailedUndo: (isAtRest && hasFailedUndo(thread)) || undefined,
      isWatched: (status === 'suspended' && (!this.#isEnding || this.#holder.leavesWatched)) || undefined,
      crashes: thread.crashes || undefined,
      unknownCount: unknownCallsIn(thread).length,
      ...position,
    };
    const { id, amends } = this.#holder;
    const change: ThreadWrite = {
      threadId: thread.id,
      expected: this.#version,
      version: `${amends === undefined ? id : `${amends}+${id}`}:${++this.#writes}`,
      owner: thread.owner,
      status: status === 'crashed' ? 'running' : status,
      leaseMs: status === 'crashed' ? 0 : leaseMs,
      // A database keeps a time as a 64-bit integer, and a timer may be longer than that.
      dueInMs: dueAt > Number.MAX_SAFE_INTEGER ? undefined : Math.max(0, Math.ceil(dueAt - this.#holder.now())),
      summary: `${JSON.stringify(summary).slice(0, -1)},"pending":${pendingJson(thread)}}`,
      parts,
      drop,
    };
    const startedAt = this.#holder.now();
    const wasRunning = this.#written === 'running';
    const failure = await this.#commit(change, entries.length > 0 ? position.seq : undefined, wasRunning);
    if (failure) {
      this.#unwritten = facts.concat(this.#unwritten);
      throw failure;
    }
    this.#version = change.version;
    this.#position = position;
    this.#extent = extent;
    this.#drop = this.#drop.slice(drop.length);
    this.#written = status;
    this.#heldUntil = startedAt + leaseMs;
    if (status === 'running' && !wasRunning) this.#holder.onTaken?.();
    if (status !== 'running' && this.#unwritten.length === 0) remember(backend, thread, position, extent);
  }

  /**
   * Sends a write, and returns why it failed if it did. A write can commit and lose its reply, and by the time that it
   * is sent again someone may have built on it. So before a failure is believed, the journal is asked for the page.
   */
  async #commit(change: ThreadWrite, seq: number | undefined, wasRunning: boolean): Promise<RunchartError | undefined> {
    const { backend } = this.#store;
    const { threadId, parts } = change;
    let failure: RunchartError | undefined;
    try {
      if (await backend.write(change)) return undefined;
    } catch (error) {
      failure = storeFailed(`save Thread '${threadId}'`, error);
    }
    const read = async () => (seq === undefined ? undefined : backend.read(threadId, pagesBetween(seq - 1, seq)));
    const found = await read().catch(() => undefined);
    if (found?.parts.some(([, json]) => json === parts[0]?.[1])) return undefined;
    if (failure) return failure;
    const lost = `This Run lost Thread '${threadId}': another Run took it over, or it was deleted. Nothing more was started.`;
    this.#fenced = wasRunning ? new RunchartError('lease_lost', lost) : conflict(threadId);
    return this.#fenced;
  }
}
