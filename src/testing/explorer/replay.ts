import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import type { Answer } from '../../../machines/domain.ts';
import { runOf } from '../../../machines/effects.ts';
import { describeTransition } from '../../../machines/transitions.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { RunInput, RunOptions } from '../../runtime/run/input.ts';
import type { LiveRun } from '../../runtime/run/live-run.ts';
import { startRun } from '../../runtime/run/start.ts';
import type { StoreBackend } from '../../store/contract.ts';
import type { ThreadState } from '../../thread/format.ts';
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
  #taken: PathStep['transitions'][number][] | undefined;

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
      isReal: (call) => this.script.isReal(call.record.tool),
      onRequest: ({ prompt }) => this.#checkHistory(prompt),
      onExecute: (call) => this.witness.sawExecution(call),
    };
    this.stage = new Stage(this.outside);
  }

  get hasEnded(): boolean {
    return this.run.actor.getSnapshot().status !== 'active';
  }

  #checkHistory(messages: Parameters<typeof whyUnsendable>[0]): void {
    const problem = whyUnsendable(messages);
    if (problem) this.witness.violate(SENDABLE, `A provider would refuse the history: ${problem}.`);
  }

  readonly #inspect = (event: InspectionEvent): void => {
    if (event.type !== '@xstate.microstep' || event._transitions.length === 0) return;
    const run = runOf((event.actorRef as AnyActorRef).system) as LiveRun;
    const taker = takerOf(run, (event.snapshot as AnyMachineSnapshot).context.ticket?.id);
    for (const definition of event._transitions) this.#taken?.push({ id: describeTransition(definition).id, ...taker });
  };

  /** From now on, records the machines' transitions. The part of a path that is only being replayed goes without. */
  watch(): void {
    if (this.#taken) return;
    this.#taken = [];
    if (this.#started.length === 0) return;
    Object.assign(this.run.options, { inspect: this.#inspect });
    for (const run of this.run.tree()) run.actor.system.inspect(this.#inspect);
  }

  /** The transitions since the last call. */
  takeTransitions(): PathStep['transitions'] {
    return this.#taken?.splice(0) ?? [];
  }

  #launch(input: RunInput, state?: ThreadState): LiveRun {
    const bindings = { ...this.scenario.bindings, credentials: this.stage.credentials };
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
    if (this.hasEnded && !this.run.admitted) throw this.run.refusal ?? this.run.result?.error;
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
    if (answer.type === 'approve' || answer.type === 'deny')
      this.witness.asked.set(answer.id, answer.type === 'deny' ? 'denied' : 'approved');
    this.run.handle.send(answer).catch((error: RunchartError) => {
      if (error.code === 'invalid_answer')
        this.mistake = new RunchartError(
          'invalid_input',
          `The scenario gives an answer that is refused. ${error.message}`,
        );
    });
  }

  /** The Thread as the disk has it. */
  row(): Row {
    return this.outside.disk?.read(THREAD_ID) as Row;
  }

  /** Drops the process, and recovers in a new one from what is on the disk. */
  crash(): void {
    this.stage.dead = true;
    this.stage = new Stage(this.outside);
    this.#expireLeases();
    const row = this.row();
    // An answer that never reached the disk is as good as not given.
    const saved = row?.parts.filter(([key]) => key.includes('/calls/')).map(([, json]) => JSON.parse(json)) ?? [];
    for (const id of this.witness.asked.keys()) {
      const record = saved.find((each) => each.id === id);
      if (!record) this.witness.asked.delete(id);
      else if (!record.answers && !record.waiting?.answer) this.witness.asked.set(id, 'waiting');
    }
    this.run = this.#launch(row ? { answers: [] } : (this.scenario.prompt ?? 'Go.'));
  }

  /** Suspends the paused Run, and resumes its state twice at once with one approval. */
  async resumeTwice(id: string): Promise<void> {
    const drain = async (runs: LiveRun[], done: () => boolean): Promise<void> => {
      for (await this.rest(runs); !done() && this.stage.writes.length > 0; await this.rest(runs)) this.commit();
    };
    this.run.handle.send({ type: 'suspend' });
    await drain([this.run], () => this.hasEnded);
    this.witness.asked.set(id, 'approved');
    const state = this.run.result?.state;
    const rivals = [0, 1].map(() => this.#launch({ answers: [{ type: 'approve', id }] }, state));
    await drain(rivals, () => rivals.some(({ refusal }) => refusal));
    const winners = rivals.filter(({ refusal }) => refusal?.code !== 'conflict');
    if (winners.length !== 1)
      this.witness.violate(NO_REPEAT, `${winners.length} of two resumes of one pause were let in.`);
    this.run = winners[0] ?? (rivals[0] as LiveRun);
  }

  /** Checks a path that has ended. */
  async judge(): Promise<void> {
    const { run, stage, witness } = this;
    const { result } = run;
    const fatal = run.refusal ?? (result?.error?.code === 'internal' ? result.error : undefined);
    if (!result || fatal) {
      witness.violate(CAN_END, `The Run broke off: ${messageOf(fatal ?? run.actor.getSnapshot().error)}`);
      return;
    }
    this.#checkHistory(result.state.messages);
    const left = {
      timers: stage.timers.size,
      calls: run.calls.size + stage.liveExecutions().length,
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
    const live = this.#started.filter((run) => run.actor.getSnapshot().status === 'active');
    const holdsThings = (run: LiveRun): boolean =>
      [...run.tree()].some(
        (each) => each.needsClosing || [...each.calls.values()].some((call) => call.abortController),
      );
    this.stage.dead = true;
    for (const run of live.filter(holdsThings)) {
      const stage = run.world as Stage;
      run.actor.send({ type: 'cancel' });
      do {
        for (const gate of stage.writes.splice(0)) gate.reject(new Error('The replay is over.'));
      } while (!(await comeToRest([run], stage, this.#patienceMs)) && stage.writes.length > 0);
    }
  }
}
