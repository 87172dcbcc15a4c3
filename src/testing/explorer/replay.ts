import type { AnyActorRef, InspectionEvent } from 'xstate';
import type { Answer } from '../../../machines/domain.ts';
import { runOf } from '../../../machines/effects.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { RunActor, RunInput, RunOptions } from '../../define/run.ts';
import { type LiveRun, treeOf } from '../../runtime/live/live.ts';
import { startRun } from '../../runtime/run/launch.ts';
import { transitionsIn } from '../../runtime/xstate/watch.ts';
import type { StoreBackend } from '../../store/contract.ts';
import { entriesIn } from '../../store/layout.ts';
import type { JournalEntry } from '../../thread/facts.ts';
import { fold } from '../../thread/fold.ts';
import type { ThreadState } from '../../thread/format.ts';
import { hasOpenStep, recordAt, Thread, waitOf } from '../../thread/thread.ts';
import type { PathStep } from '../report.ts';
import { takerOf } from './names.ts';
import { comeToRest } from './rest.ts';
import { FAULTS, type Fault, type WalkScenario } from './scenario.ts';
import { Script, type Source } from './script.ts';
import { whyUnsendable } from './sendable.ts';
import { newDisk, type Outside, Stage } from './stage.ts';
import { CAN_END, NO_REPEAT, NOTHING_LEFT, SENDABLE, Witness } from './witness.ts';

const THREAD_ID = 'explored';

type Row = Awaited<ReturnType<StoreBackend['read']>>;

const actorOf = (run: LiveRun): RunActor => run.link.actor as RunActor;
const refusalOf = ({ tally: { ending } }: LiveRun) => (ending?.refused ? (ending.error as RunchartError) : undefined);

/** One path, played on the real runtime. */
export class Replay {
  readonly scenario: WalkScenario<never>;
  readonly script: Script;
  readonly faults: ReadonlySet<Fault>;
  readonly witness = new Witness();
  readonly outside: Outside;
  stage: Stage;
  /** The Run that has the Thread. */
  run!: LiveRun;
  /** A mistake in the scenario, or a refusal of its input. It ends the search. */
  mistake: unknown;
  readonly #blueprint: Blueprint;
  readonly #patienceMs: number;
  readonly #expireLeases: () => void;
  readonly #started: LiveRun[] = [];
  #taken: { id: string; run: LiveRun; callId: string | undefined }[] | undefined;

  constructor(blueprint: Blueprint, scenario: WalkScenario<never>, source: Source, patienceMs = 5_000) {
    this.#patienceMs = patienceMs;
    this.#blueprint = blueprint;
    this.scenario = scenario;
    this.script = new Script(scenario, source);
    this.faults = new Set(scenario.faults ?? FAULTS);
    const { disk, expireLeases } = newDisk();
    this.#expireLeases = expireLeases;
    this.outside = {
      disk: blueprint.config.store || this.faults.has('crash') ? disk : undefined,
      now: 0,
      ids: 0,
      isReal: (call) => this.script.isReal(recordAt(call).tool),
      onRequest: ({ prompt }) => this.#checkHistory(prompt),
      onExecute: (call) => this.witness.sawExecution(call),
    };
    this.stage = new Stage(this.outside);
  }

  get snapshot(): ReturnType<RunActor['getSnapshot']> {
    return actorOf(this.run).getSnapshot();
  }

  get hasEnded(): boolean {
    return this.snapshot.status !== 'active';
  }

  #checkHistory(messages: Parameters<typeof whyUnsendable>[0]): void {
    const problem = whyUnsendable(messages);
    if (problem) this.witness.violate(SENDABLE, `A provider would refuse the history: ${problem}.`);
  }

  readonly #inspect = (event: InspectionEvent): void => {
    for (const { transition, callId } of transitionsIn(event)) {
      const run = runOf((event.actorRef as AnyActorRef).system) as LiveRun;
      this.#taken?.push({ id: transition.id, run, callId });
    }
  };

  /** From now on, records the machines' transitions. The part of a path that is only being replayed goes without. */
  watch(): void {
    if (this.#taken) return;
    this.#taken = [];
    if (this.#started.length === 0) return;
    Object.assign(this.run.setup.options, { inspect: this.#inspect });
    for (const run of treeOf(this.run)) actorOf(run).system.inspect(this.#inspect);
  }

  /** The transitions since the last call. They are named only now, since a Run takes several before it is refused. */
  takeTransitions(): PathStep['transitions'] {
    return this.#taken?.splice(0).map(({ id, run, callId }) => ({ id, ...takerOf(run, callId) })) ?? [];
  }

  #launch(input: RunInput, state?: ThreadState): LiveRun {
    const bindings = { ...this.witness.watching(this.scenario.bindings), credentials: this.stage.credentials };
    const options: RunOptions = { threadId: THREAD_ID, state, bindings, inspect: this.#taken && this.#inspect };
    const run = startRun(this.#blueprint, this.stage, 'start', input, options);
    this.#started.push(run);
    return run;
  }

  async begin(): Promise<void> {
    await this.scenario.setup?.();
    this.run = this.#launch(this.scenario.prompt ?? 'Go.');
    await this.rest();
    // An agent that cannot even start would satisfy every invariant.
    if (this.run.tally.ending?.leaves === 'asFound') throw this.run.tally.result?.error;
  }

  async rest(runs: readonly LiveRun[] = [this.run]): Promise<void> {
    const stuck = await comeToRest(runs, this.stage, this.#patienceMs);
    if (this.mistake) throw this.mistake;
    if (stuck) this.witness.violate(CAN_END, `The Run stayed in ${stuck} for ${this.#patienceMs} ms.`);
  }

  commit(): void {
    const gate = this.stage.writes.shift();
    gate?.resolve(this.outside.disk?.write(gate.change) as boolean);
  }

  answer(answer: Answer): void {
    this.witness.sawAnswer(this.#callIdOf(answer.id), answer);
    this.run.tally.handle.send(answer).catch((error: RunchartError) => {
      if (error.code === 'invalid_answer')
        this.mistake = new RunchartError(
          'invalid_input',
          `The scenario gives an answer that is refused. ${error.message}`,
        );
    });
  }

  #callIdOf(id: string): string {
    const ref = this.run.workspace.thread.find(id);
    return ref ? recordAt(ref).id : id;
  }

  /** The Thread as the disk has it, or as it would after more entries. */
  stored(more: readonly JournalEntry[] = []): Thread {
    const entries = [...entriesIn((this.outside.disk?.read(THREAD_ID) as Row)?.parts ?? [], 0), ...more];
    return entries.length > 0 ? fold(undefined, 0, entries) : new Thread(THREAD_ID);
  }

  /** Drops the process, and recovers in a new one from what is on the disk. */
  crash(): void {
    this.stage.dead = true;
    this.stage = new Stage(this.outside);
    this.#expireLeases();
    const stored = this.stored();
    // An answer that never reached the disk is as good as not given.
    const saved = stored.transcripts().flatMap(({ calls }) => calls);
    for (const id of this.witness.asked.keys()) {
      const record = saved.find((each) => each.id === id);
      const wait = record && waitOf(record);
      if (!record) this.witness.asked.delete(id);
      else if (wait?.for === 'approval' ? !wait.answer : !record.answers) this.witness.asked.set(id, 'waiting');
    }
    this.run = this.#launch(stored.revision > 0 ? { answers: [] } : (this.scenario.prompt ?? 'Go.'));
  }

  /** Suspends the paused Run, and resumes its state twice at once with one approval. */
  async resumeTwice(id: string): Promise<void> {
    const drain = async (runs: LiveRun[], done: () => boolean): Promise<void> => {
      for (await this.rest(runs); !done() && this.stage.writes.length > 0; await this.rest(runs)) this.commit();
    };
    const callId = this.#callIdOf(id);
    this.run.tally.handle.send({ type: 'suspend' });
    await drain([this.run], () => this.hasEnded);
    this.witness.sawAnswer(callId, { type: 'approve', id });
    const state = this.run.tally.result?.state;
    const rivals = [0, 1].map(() => this.#launch({ answers: [{ type: 'approve', id }] }, state));
    await drain(rivals, () => rivals.some(refusalOf));
    const winners = rivals.filter((rival) => refusalOf(rival)?.code !== 'conflict');
    if (winners.length !== 1)
      this.witness.violate(NO_REPEAT, `${winners.length} of two resumes of one pause were let in.`);
    this.run = winners[0] ?? (rivals[0] as LiveRun);
  }

  /** Checks a path that has ended. */
  async judge(): Promise<void> {
    const { run, stage, witness } = this;
    const { result } = run.tally;
    const fatal = refusalOf(run) ?? (result?.error?.code === 'internal' ? result.error : undefined);
    if (!result || fatal) {
      witness.violate(CAN_END, `The Run broke off: ${messageOf(fatal ?? this.snapshot.error)}`);
      return;
    }
    // A Thread whose step is still open is not sent anywhere until that has closed.
    if (!hasOpenStep(result.state)) this.#checkHistory(result.state.messages);
    const left = {
      timers: stage.timers.size,
      calls: stage.liveExecutions().length,
      requests: stage.liveRequests().length,
      credentials: stage.heldCredentials,
    };
    for (const [what, count] of Object.entries(left))
      if (count > 0) witness.violate(NOTHING_LEFT, `The Run ended and left ${count} ${what}.`);

    for (const [name, holds] of Object.entries(this.scenario.invariants ?? {})) {
      try {
        const verdict: unknown = await holds({ executions: witness.executions, result: result as never });
        // An invariant that is made of assertions returns nothing.
        if (!verdict && verdict !== undefined)
          witness.violate(name, `It does not hold when the Run ends ${result.status}.`);
      } catch (error) {
        witness.violate(name, `It threw: ${messageOf(error)}`);
      }
    }
  }

  /** Lets plugins and tool bodies that hold real things close. */
  async dispose(): Promise<void> {
    const live = this.#started.filter((run) => actorOf(run).getSnapshot().status === 'active');
    const holdsThings = (run: LiveRun): boolean =>
      [...treeOf(run)].some(
        (each) => !each.resources.isEmpty || [...each.calls.values()].some((call) => call.link.scope.isListening),
      );
    this.stage.dead = true;
    for (const run of live.filter(holdsThings)) {
      const stage = run.setup.world as Stage;
      run.link.send({ type: 'cancel' });
      do {
        for (const gate of stage.writes.splice(0)) gate.reject(new Error('The replay is over.'));
      } while (!(await comeToRest([run], stage, this.#patienceMs)) && stage.writes.length > 0);
    }
  }
}
