import { type Awaitable, isThenable } from '../base/awaitable.ts';
import { asError, messageOf, RunchartError } from '../base/errors.ts';
import { apply } from '../thread/apply.ts';
import type { Fact } from '../thread/facts.ts';
import type { ThreadState } from '../thread/format.ts';
import { type CallRef, hasOpenStep, recordAt, type Thread, waitOf } from '../thread/thread.ts';
import type { Ledger } from './resumed-pauses.ts';
import { conflict, type Session } from './session.ts';

/** True the first time that anyone claims this key. */
export type Claim = (key: string) => Awaitable<boolean>;

/** What can say, without a store, whether a pause has been resumed before. */
export interface Claims {
  /** This process's own memory. */
  readonly ledger: Ledger;
  /** The host's, which every process shares. */
  readonly claim: Claim | undefined;
  now(): number;
}

/** Keys that this process won for a resume that then could not claim the rest. Its next resume has them. */
const unspent = new Set<string>();

async function claimWithHost(claim: Claim, threadId: string, keys: readonly string[]): Promise<void> {
  for (const [index, key] of keys.entries()) {
    let isFirst: unknown;
    try {
      isFirst = unspent.delete(key) || (await claim(key));
    } catch (error) {
      for (const won of keys.slice(0, index)) unspent.add(won);
      throw asError(error, 'store_failed', 'claim() threw, so nothing was run');
    }
    if (isFirst === false) throw conflict(threadId);
    if (isFirst !== true)
      throw new RunchartError('callback_failed', `claim() must give true or false, and gave ${messageOf(isFirst)}.`);
  }
}

/**
 * Takes the right to resume a pause that no store guards. Rivals meet at the first key, which names the pause. The
 * waits are claimed too, because whoever holds the state can change its revision.
 */
export function claimPause({ ledger, claim, now }: Claims, thread: Thread, waits: readonly CallRef[]): Awaitable<void> {
  const { root } = thread;
  if (!hasOpenStep(root)) return;
  const keys = [`${root.calls[root.openFrom]?.id} ${thread.revision}`];
  for (const record of waits.map(recordAt)) {
    const wait = waitOf(record);
    if (wait) keys.push(`${wait.id ?? record.id} ${wait.for}`);
  }
  if (claim) return claimWithHost(claim, thread.id, keys);

  const isTooOld = (ref: CallRef): boolean => ledger.mayHaveForgotten(waitOf(recordAt(ref))?.since ?? Infinity);
  if (ledger.hasForgotten && thread.openCalls().some(isTooOld)) {
    throw new RunchartError(
      'conflict',
      `The pause in Thread '${thread.id}' is older than this process's memory of resumes, so it may have been resumed already. Give the agent a \`store\` or a \`claim\` for pauses that last this long.`,
    );
  }
  if (!ledger.claim(keys, now())) throw conflict(thread.id);
}

/** In the place of a process's id: the calls are not those of any process's pause. */
const DIVERGED = 'diverged';

/** A session on a Thread that no store has: the host keeps its state. */
export class ClaimSession implements Session {
  readonly thread: Thread;
  readonly #claims: Claims;
  /** The process that made the pause which this session found, if that is not this one. */
  #stranger: string | undefined;
  #claiming: Promise<boolean> | undefined;
  #asFound: ThreadState | undefined;

  constructor(thread: Thread, claims: Claims, pausedIn: string | undefined) {
    this.thread = thread;
    this.#claims = claims;
    if (hasOpenStep(thread.root) && !claims.claim && pausedIn !== claims.ledger.id)
      this.#stranger = pausedIn ?? 'unknown';
  }

  get isHeld(): boolean {
    return this.#claiming === undefined && this.#asFound === undefined;
  }

  get isGuarded(): boolean {
    return this.#stranger === undefined;
  }

  get hasDiverged(): boolean {
    return this.#stranger === DIVERGED;
  }

  get isLost(): boolean {
    return this.#asFound !== undefined;
  }

  record(fact: Fact): void {
    apply(this.thread, fact);
    if (fact.type === 'reply' && this.#stranger !== undefined) this.#stranger = DIVERGED;
    // A new turn that takes nothing over from the pause is this process's own.
    if (fact.type === 'prompt' && !fact.steers && this.thread.openCalls().length === 0) this.#stranger = undefined;
  }

  take(waits: readonly CallRef[], change: () => void): Awaitable<void> {
    let claimed: Awaitable<void>;
    try {
      claimed = claimPause(this.#claims, this.thread, waits);
    } catch (error) {
      this.#asFound ??= this.state();
      throw error;
    }
    if (!isThenable(claimed)) return change();

    const before = this.state();
    const taken = Promise.all([claimed, this.#claiming]).catch((error) => {
      this.#asFound ??= before;
      throw error;
    });
    const claiming: Promise<boolean> = taken.then(
      () => {
        if (this.#claiming === claiming) this.#claiming = undefined;
        return !this.isLost;
      },
      () => false,
    );
    this.#claiming = claiming;
    change();
    return claiming.then(async () => void (await taken));
  }

  giveUp(waits: readonly CallRef[]): Awaitable<void> {
    return this.take(waits, () => this.record({ type: 'resumed' }));
  }

  save(): Promise<boolean> | undefined {
    return this.isLost ? Promise.resolve(false) : this.#claiming;
  }

  end(): Awaitable<void> {
    return this.#claiming?.then(() => {});
  }

  state(): ThreadState {
    if (this.#asFound) return this.#asFound;
    const state = this.thread.export();
    return hasOpenStep(state) ? Object.assign(state, { pausedIn: this.#stranger ?? this.#claims.ledger.id }) : state;
  }
}
