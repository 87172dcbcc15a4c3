import type { InspectionEvent } from 'xstate';
import type { Answer } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { RunActor, RunInput, RunOptions } from '../../define/run.ts';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import { startRun } from '../../runtime/run/launch.ts';
import type { StoreBackend, ThreadWrite } from '../../store/contract.ts';
import { entriesIn, type Inbox, inboxIn, MAIL, type Mail, newsAfter } from '../../store/layout.ts';
import { memoryBackend } from '../../store/memory.ts';
import { fold } from '../../thread/fold.ts';
import type { ThreadState } from '../../thread/format.ts';
import { type CallRef, recordAt, type Thread, waitOf } from '../../thread/thread.ts';
import { refIn } from './names.ts';
import type { AnyThread } from './scenario.ts';
import type { Script } from './script.ts';
import { whyUnsendable } from './sendable.ts';
import { LEASE_MS, type Outside, Stage } from './stage.ts';
import { NO_REPEAT, SENDABLE, Witness } from './witness.ts';

type Row = Awaited<ReturnType<StoreBackend['read']>>;
type Folded = { readonly thread: Thread; readonly seq: number };

/** What the Threads of a path share. */
export interface Shared extends Pick<Outside, 'onCode' | 'onHistoryRead' | 'now' | 'newId'> {
  readonly blueprint: Blueprint;
  readonly hasDisk: boolean;
  readonly inspect: ((event: InspectionEvent) => void) | undefined;
  violate(invariant: string, message: string): void;
  onExecute(lane: Lane, call: LiveCall): void;
  /** A mistake in the scenario. It ends the search. */
  refuse(mistake: unknown): void;
  rest(runs: readonly LiveRun[]): Promise<void>;
}

export const actorOf = (run: LiveRun): RunActor => run.link.actor as RunActor;
export const refusalOf = ({ tally: { ending } }: LiveRun) =>
  ending?.refused ? (ending.error as RunchartError) : undefined;

/** One Thread of a path, with the process that runs it and the disk that outlives that. */
export class Lane {
  readonly index: number;
  readonly script: Script;
  readonly witness: Witness;
  readonly disk: StoreBackend | undefined;
  /** Every Run that it has started. */
  readonly runs: LiveRun[] = [];
  stage: Stage;
  /** The Run that has the Thread. */
  run!: LiveRun;
  /** A write has failed, and the host has yet to resume the Run that this ends. */
  hasFailedWrite = false;
  /** What the store has saved since the last choice that a path names. */
  readonly saved: ThreadWrite[] = [];
  /** The Run that was last sent a cancel. */
  cancelled: LiveRun | undefined;
  readonly #spec: AnyThread;
  readonly #shared: Shared;
  readonly #outside: Outside;
  readonly #threadId: string;
  #diskTime = 0;
  /** The Thread as far as the disk has it, and as far as the write on its way would bring it. */
  readonly #folded: { stored?: Folded | undefined; next?: Folded | undefined } = {};

  constructor(index: number, spec: AnyThread, script: Script, shared: Shared) {
    this.index = index;
    this.script = script;
    this.witness = new Witness(index, (invariant, message) => shared.violate(invariant, message));
    this.disk = shared.hasDisk ? memoryBackend(() => this.#diskTime) : undefined;
    this.#spec = spec;
    this.#shared = shared;
    this.#threadId = spec.state?.threadId ?? (index === 0 ? 'explored' : `explored-${index + 1}`);
    this.#outside = {
      disk: this.disk,
      isReal: (call) => script.isReal(call),
      onRequest: ({ prompt }) => this.checkHistory(prompt),
      onExecute: (call) => shared.onExecute(this, call),
      onCleared: ({ id }) => this.witness.sawCleared(id),
      onCode: (task, what) => shared.onCode(task, what),
      onHistoryRead: () => shared.onHistoryRead(),
      now: () => shared.now(),
      newId: () => shared.newId(),
    };
    this.stage = new Stage(this.#outside);
  }

  get snapshot(): ReturnType<RunActor['getSnapshot']> {
    return actorOf(this.run).getSnapshot();
  }

  get hasPast(): boolean {
    return this.#spec.state !== undefined;
  }

  get isRunning(): boolean {
    return this.snapshot.status === 'active';
  }

  checkHistory(messages: Parameters<typeof whyUnsendable>[0]): void {
    const problem = whyUnsendable(messages);
    if (problem) this.witness.violate(SENDABLE, `A provider would refuse the history: ${problem}.`);
  }

  #launch(input: RunInput, state?: ThreadState, promptId?: string): LiveRun {
    const { blueprint, inspect } = this.#shared;
    const bindings = { ...this.witness.watching(this.#spec.bindings), credentials: this.stage.credentials };
    const options: RunOptions = {
      threadId: this.#threadId,
      owner: this.#spec.state?.owner,
      state,
      promptId,
      bindings,
      inspect,
    };
    const run = startRun(blueprint, this.stage, 'start', input, options);
    this.runs.push(run);
    return run;
  }

  /** A state to start from is taken as this process's own, wherever it paused. */
  begin(): void {
    const { prompt, state } = this.#spec;
    const own = state && { ...state, stored: undefined, unsaved: undefined, pausedIn: this.stage.ledger.id };
    this.run = this.#launch(prompt ?? (state ? { answers: [] } : 'Go.'), own);
  }

  /** Starts the Run that the host would start next, and says whether there was one. */
  goOn(): boolean {
    const { result } = this.run.tally;
    if (this.isRunning || result === undefined) return false;
    const wasUnsaved = this.hasFailedWrite && result.error?.code === 'store_failed';
    this.hasFailedWrite = false;
    if (wasUnsaved) {
      this.#recover(result.state.unsaved === undefined ? undefined : result.state);
      return true;
    }
    const idOf = (turn: number): string => `follow-up ${turn}`;
    const turn =
      this.#spec.followUps?.findIndex(
        (_, each) => !result.state.marks.some(({ promptId }) => promptId === idOf(each)),
      ) ?? -1;
    const prompt = result.status === 'completed' ? this.#spec.followUps?.[turn] : undefined;
    if (prompt) this.run = this.#launch(prompt, result.state, idOf(turn));
    return prompt !== undefined;
  }

  commit(): void {
    const held = this.stage.writes.shift();
    if (held) this.saved.push(held.change);
    held?.resolve(this.disk?.write(held.change) as boolean);
  }

  failWrite(): void {
    this.hasFailedWrite = true;
    this.#folded.next = undefined;
    this.stage.writes.shift()?.reject(new Error('The database is away.'));
  }

  callIdOf(id: string): string {
    const ref = this.run.workspace.thread.find(id);
    return ref ? recordAt(ref).id : id;
  }

  send(command: Parameters<LiveRun['tally']['handle']['send']>[0]): void {
    this.run.tally.handle.send(command).catch((error: RunchartError) => {
      if (['invalid_answer', 'forbidden', 'invalid_input'].includes(error.code))
        this.#shared.refuse(
          new RunchartError('invalid_input', `The scenario gives an answer that is refused. ${error.message}`),
        );
    });
  }

  answer(answer: Answer, needs?: number): void {
    this.witness.sawAnswer(this.callIdOf(answer.id), answer, needs);
    this.send(answer);
  }

  /** Leaves mail as another process would, and has the Run look for it. */
  post(key: string, mail: Mail): void {
    this.disk?.post(this.#threadId, [MAIL + key, JSON.stringify(mail)]);
    const { version } = this.#read(this.#folded.stored?.seq ?? 0) as NonNullable<Row>;
    for (const watcher of this.stage.watchers) watcher({ threadId: this.#threadId, version, hasMail: true });
  }

  #read(after: number): Row {
    return this.disk?.read(this.#threadId, newsAfter(after)) as Row;
  }

  /** The Thread and its inbox as the disk has them, or as it will once the next write has been saved. */
  stored(when: 'stored' | 'next' = 'stored'): { thread: Thread | undefined; inbox: Inbox } {
    const { thread, seq = 0 } = this.#folded[when] ?? {};
    const { parts: coming = [], drop = [] } = (when === 'next' && this.stage.writes[0]?.change) || {};
    const parts = this.#read(seq)?.parts ?? [];
    const entries = entriesIn([...parts, ...coming], seq);
    if (entries.length > 0) this.#folded[when] = { thread: fold(thread, seq, entries), seq: seq + entries.length };
    return { thread: this.#folded[when]?.thread, inbox: inboxIn(parts).filter(([key]) => !drop.includes(key)) };
  }

  /** Drops the process, and recovers in a new one from what is on the disk. */
  crash(): void {
    this.stage.dead = true;
    this.stage = new Stage(this.#outside);
    this.hasFailedWrite = false;
    this.#recover(undefined);
  }

  #recover(state: ThreadState | undefined): void {
    const { thread, inbox } = this.stored();
    const { asked, approvers } = this.witness;
    this.#diskTime += 2 * LEASE_MS;
    this.#folded.next = undefined;
    // An answer that never reached the disk is as good as not given.
    for (const id of asked.keys()) {
      const ref: CallRef | undefined = thread && refIn(thread, id);
      const record = ref && recordAt(ref);
      const wait = record && waitOf(record);
      if (inbox.some(([, mail]) => mail.type === 'answer' && mail.id === (wait?.id ?? id))) continue;
      if (record && (wait?.for === 'approval' ? wait.answer : record.answers)) continue;
      approvers.set(id, wait?.for === 'approval' ? (wait.votes ?? []).flatMap(({ by }) => by ?? []) : []);
      if (approvers.get(id)?.length === 0) approvers.delete(id);
      if (record) asked.set(id, 'waiting');
      else asked.delete(id);
    }
    if (thread) this.run = this.#launch({ answers: [] }, state);
    else {
      // Only a process that has not resumed the scenario's state before would take it.
      this.stage = new Stage(this.#outside);
      this.begin();
    }
  }

  /** Suspends the paused Run, and resumes its state twice at once with one approval. */
  async resumeTwice(answer: Answer, needs?: number): Promise<void> {
    const drain = async (runs: LiveRun[], done: () => boolean): Promise<void> => {
      for (await this.#shared.rest(runs); !done() && this.stage.writes.length > 0; await this.#shared.rest(runs))
        this.commit();
    };
    const callId = this.callIdOf(answer.id);
    this.send({ type: 'suspend' });
    await drain([this.run], () => !this.isRunning);
    this.witness.sawAnswer(callId, answer, needs);
    const state = this.run.tally.result?.state;
    const rivals = [0, 1].map(() => this.#launch({ answers: [answer] }, state));
    await drain(rivals, () => rivals.some(refusalOf));
    const winners = rivals.filter((rival) => refusalOf(rival)?.code !== 'conflict');
    if (winners.length !== 1)
      this.witness.violate(NO_REPEAT, `${winners.length} of two resumes of one pause were let in.`);
    this.run = winners[0] ?? (rivals[0] as LiveRun);
  }
}
