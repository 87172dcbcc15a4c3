import { type Awaitable, isThenable } from '../base/awaitable.ts';
import { asError, messageOf, RunchartError } from '../base/errors.ts';
import { apply } from '../thread/apply.ts';
import { approvalText, voteText } from '../thread/authority.ts';
import { liveBodiesIn } from '../thread/body.ts';
import type { Fact } from '../thread/facts.ts';
import type { ThreadState } from '../thread/format.ts';
import { type CallRef, callAt, hasOpenStep, recordAt, type Thread, waitOf } from '../thread/thread.ts';
import type { Ledger } from './resumed-pauses.ts';
import { conflict, type Session, unguarded } from './session.ts';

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
    // An event may be waited for again, and what follows it is claimed step by step.
    if (wait && wait.for !== 'event') keys.push(`${wait.id ?? record.id} ${wait.for}`);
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

/** Whether a Run could go on with calls that the Thread has already. */
export const isPaused = (thread: Thread): boolean =>
  hasOpenStep(thread.root) || (thread.bodies !== undefined && liveBodiesIn(thread).length > 0);

/** In the place of a process's id: the calls are not those of any process's pause. */
const DIVERGED = 'diverged';

/** A session on a Thread that no store has: the host keeps its state. */
export class ClaimSession implements Session {
  readonly thread: Thread;
  readonly #claims: Claims;
  /** The process that made the pause which this session found, if that is not this one. */
  #stranger: string | undefined;
  /** The calls whose bodies another process left, and so may be going on with too. */
  readonly #foreignBodies: readonly string[] | undefined;
  #claiming: Promise<boolean> | undefined;
  #asFound: ThreadState | undefined;
  #witnesses: readonly ((fact: Fact) => void)[] | undefined;

  constructor(thread: Thread, claims: Claims, pausedIn: string | undefined) {
    this.thread = thread;
    this.#claims = claims;
    if (!isPaused(thread) || claims.claim || pausedIn === claims.ledger.id) return;
    if (hasOpenStep(thread.root)) this.#stranger = pausedIn ?? 'unknown';
    this.#foreignBodies = liveBodiesIn(thread);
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

  witness(listener: (fact: Fact) => void): void {
    this.#witnesses = [...(this.#witnesses ?? []), listener];
  }

  record(fact: Fact): void {
    if (this.#witnesses) for (const witness of this.#witnesses) witness(fact);
    apply(this.thread, fact);
    if (fact.type === 'vote' || fact.type === 'intent' || fact.type === 'wait-end') this.#vouch(fact);
    if (fact.type === 'reply' && this.#stranger !== undefined) this.#stranger = DIVERGED;
    // A new turn that takes nothing over from the pause is this process's own.
    if (fact.type === 'prompt' && !fact.steers && this.thread.openCalls().length === 0) this.#stranger = undefined;
  }

  /** The approvals that have to outlast a later pause: votes, and those of a body. */
  #vouch(fact: Extract<Fact, { type: 'vote' | 'intent' | 'wait-end' }>): void {
    const { ledger, now } = this.#claims;
    const record = recordAt(this.thread.find(fact.id) as CallRef);
    if (fact.type === 'vote') ledger.vouch(voteText(waitOf(record)?.id ?? record.id, fact.answer), now());
    else if (record.approval && (record.step || record.started?.idempotency === 'steps'))
      ledger.vouch(approvalText(record), now());
  }

  claimStep(step: CallRef): Awaitable<void> {
    const { ledger, claim, now } = this.#claims;
    const { id, tool, started } = recordAt(step);
    if (this.#foreignBodies?.includes(recordAt(callAt(step)).id))
      throw unguarded(`The next step of '${tool}' acts, so it was not run.`, '');
    const keys = [`${id} try ${started?.tries ?? 0}`];
    if (claim) return claimWithHost(claim, this.thread.id, keys);
    if (!ledger.claim(keys, now())) throw conflict(this.thread.id);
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
    if (!isPaused(this.thread)) return state;
    const hasForeign = liveBodiesIn(this.thread).some((id) => this.#foreignBodies?.includes(id));
    return Object.assign(state, { pausedIn: this.#stranger ?? (hasForeign ? 'unknown' : this.#claims.ledger.id) });
  }
}
