import { hash } from 'node:crypto';
import type { AnyActorRef, InspectionEvent } from 'xstate';
import { runOf } from '../../../machines/effects.ts';
import type { CallMachineContext } from '../../../machines/tool-call-setup.ts';
import { RunchartError } from '../../base/errors.ts';
import { toJsonText } from '../../base/json.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import { type LiveCall, type LiveRun, treeOf } from '../../runtime/live/live.ts';
import { transitionsIn } from '../../runtime/xstate/watch.ts';
import type { PathStep } from '../report.ts';
import { actorOf, Lane, type Shared } from './lane.ts';
import { takerOf } from './names.ts';
import { comeToRest } from './rest.ts';
import { DEFAULT_MAX_FAULTS, type Execution, FAULTS, type Fault, threadsOf, type WalkScenario } from './scenario.ts';
import { Script, type Source } from './script.ts';
import type { Stage } from './stage.ts';
import type { Task } from './task.ts';
import { MILESTONES, type Reach } from './vacuity.ts';
import { CAN_END, type Violation } from './witness.ts';

/**
 * What the user's code has been seen to read. States that differ only in the rest count as one, so a search begins
 * again when one of these turns true.
 */
export interface Observed {
  /** The log of executions. The Run never reads that, so the logs that lead to each ending are worked out afterwards. */
  executions: boolean;
  /** The log is part of a state all the same, as in a search with no reductions. */
  readonly order: boolean;
  /** How often a call has been tried, which counts only if the faults are enough to use up its tries. */
  tries: boolean;
  /** A Run's result, as far as the Thread's open work decides it. */
  result: boolean;
  /** What ended calls gave, and what the last Run alone did. */
  history: boolean;
}

export interface Setting {
  readonly blueprint: Blueprint;
  readonly scenario: WalkScenario<never>;
  readonly source: Source;
  readonly patienceMs?: number | undefined;
  readonly observed?: Observed;
  readonly reach?: Reach;
}

/** The class of the first object in a value that has private fields, and no `toJSON` to show them. */
function instanceIn(value: unknown, seen = new Set<unknown>()): string | undefined {
  if (typeof value !== 'object' || value === null || 'toJSON' in value || seen.has(value)) return undefined;
  const { constructor: made } = value;
  if (made !== Object && made !== Array && /\.#\w/.test(String(made))) return made.name;
  const items = value instanceof Map || value instanceof Set ? [...value.values()] : Object.values(value);
  seen.add(value);
  return items.map((item) => instanceIn(item, seen)).find(Boolean);
}

/** One path, played on the real runtime. */
export class Replay implements Shared {
  readonly blueprint: Blueprint;
  readonly scenario: WalkScenario<never>;
  readonly faults: ReadonlySet<Fault>;
  readonly hasDisk: boolean;
  readonly lanes: readonly Lane[];
  readonly observed: Observed;
  readonly reach: Reach | undefined;
  /** The calls and the steps that have run, in all the Threads. */
  readonly log: Execution[] = [];
  readonly violations: Violation[] = [];
  inspect: Shared['inspect'];
  time = 0;
  /** How often the user's code has run, or something has been logged. */
  noise = 0;
  /** Stands for everything that real code has done, in order. */
  #effects = '';
  #ids = 0;
  #mistake: unknown;
  #taken: { id: string; run: LiveRun; callId: string | undefined }[] = [];
  readonly #patienceMs: number;

  constructor({ blueprint, scenario, source, patienceMs = 5_000, observed, reach }: Setting) {
    this.blueprint = blueprint;
    this.scenario = scenario;
    this.faults = new Set(scenario.faults ?? FAULTS);
    this.hasDisk = blueprint.config.store !== undefined || this.faults.has('crash') || this.faults.has('write-error');
    this.observed = observed ?? { executions: true, order: true, tries: true, result: true, history: true };
    this.#patienceMs = patienceMs;
    this.reach = reach;
    this.lanes = threadsOf(scenario).map(
      (spec, index) => new Lane(index, spec, new Script(scenario, spec, source), this),
    );
  }

  /** Code that was given up on runs to its end first, as it would in a real process. */
  get hasEnded(): boolean {
    return this.lanes.every(
      ({ isRunning, stage }) => !isRunning && !stage.liveTasks().some(({ held }) => held.size > 0),
    );
  }

  /** The state of the fakes: as the scenario gives it, or else by all that led to it. */
  get world(): string {
    if (this.scenario.world === undefined) return this.#effects;
    const world = this.scenario.world();
    if (world === undefined || world instanceof Promise)
      throw new RunchartError(
        'invalid_input',
        'scenario.world() must return the state of the fakes as JSON, and at once.',
      );
    const hidden = instanceIn(world);
    if (hidden)
      throw new RunchartError(
        'invalid_input',
        `scenario.world() holds an instance of ${hidden}, whose private state JSON would leave out. Return its data.`,
      );
    return toJsonText(world);
  }

  now(): number {
    return this.time;
  }

  newId(): string {
    return String(this.#ids++);
  }

  violate(invariant: string, message: string): void {
    if (!this.violations.some((violation) => violation.invariant === invariant))
      this.violations.push({ invariant, message });
  }

  refuse(mistake: unknown): void {
    this.#mistake ??= mistake;
  }

  onHistoryRead(): void {
    this.observed.history = true;
  }

  /** The task's code may read the fakes behind the explorer's back, so it is taken to have seen all of them. */
  #letRun(task: Task): void {
    this.noise++;
    task.saw(this.world);
  }

  /** A check or a hook may change the fakes too, but a scenario with no `setup` has none. */
  onCode(task: Task, what: string): void {
    if (this.scenario.setup) this.act(task, what);
    else {
      this.#letRun(task);
      task.saw(what);
    }
  }

  /** Real code is let go on, which may change the fakes. */
  act(task: Task, what: string): void {
    const { call, kind } = task;
    this.#letRun(task);
    task.saw(what);
    this.#effects = hash('sha1', `${this.#effects} ${call.run.setup.threadId} ${call.id} ${kind} ${what}`, 'base64');
  }

  onExecute(lane: Lane, call: LiveCall): void {
    this.noise++;
    const { maxTries = 1, maxReconciledTries = 1, reconciles } = call.entry?.traits ?? {};
    const most = reconciles ? maxReconciledTries : maxTries;
    // A call in the state that a scenario starts from may have used some of its tries already.
    const mayRunOut = most <= (this.scenario.maxFaults ?? DEFAULT_MAX_FAULTS) || lane.hasPast;
    this.observed.tries ||= most > 1 && mayRunOut;
    this.log.push(lane.witness.sawExecution(call));
  }

  /** From now on, records the machines' transitions. The part of a path that is only being replayed goes without. */
  watch(): void {
    if (this.inspect) return;
    const inspect = (event: InspectionEvent): void => {
      if (event.type !== '@xstate.event' && event.type !== '@xstate.microstep') return;
      const actor = event.actorRef as AnyActorRef;
      const run = runOf(actor.system) as LiveRun;
      for (const { transition, callId } of transitionsIn(event)) this.#taken.push({ id: transition.id, run, callId });
      if (event.type !== '@xstate.event' || !MILESTONES.includes(event.event.type)) return;
      const call = run.calls.get((actor.getSnapshot().context as CallMachineContext).call.id);
      const lane = this.lanes.find(({ stage }) => stage === run.setup.world);
      if (call && lane) this.reach?.saw(event.event.type, call, lane.script);
    };
    this.inspect = inspect;
    for (const { run } of this.lanes.filter(({ runs }) => runs.length > 0)) {
      Object.assign(run.setup.options, { inspect });
      for (const each of treeOf(run)) actorOf(each).system.inspect(inspect);
    }
  }

  /** The ids of the transitions since the last call. */
  takeTransitionIds(): string[] {
    return this.#taken.splice(0).map(({ id }) => id);
  }

  /** The same with their actors, which are named only now, since a Run takes several before it is refused. */
  takeTransitions(): PathStep['transitions'] {
    return this.#taken.splice(0).map(({ id, run, callId }) => {
      const thread = this.lanes.findIndex(({ runs }) => runs.some(({ setup }) => setup.world === run.setup.world));
      return { id, ...takerOf(run, callId), ...(this.lanes.length > 1 && { thread }) };
    });
  }

  async begin(): Promise<void> {
    await this.scenario.setup?.();
    this.reach?.sawOpening(this.world);
    for (const lane of this.lanes) lane.begin();
    await this.settle();
    // An agent that cannot even start would satisfy every invariant.
    for (const { tally } of this.lanes.map(({ run }) => run))
      if (tally.ending?.leaves === 'asFound') throw tally.result?.error;
  }

  async rest(runs: readonly LiveRun[]): Promise<void> {
    const stuck = await comeToRest(runs, this.#patienceMs);
    if (this.#mistake) throw this.#mistake;
    // Nothing tells code that waits for a lock from code that is slow, and every later path would wait as long.
    const isHeld = ({ held }: Task): boolean => [...held].some(({ state }) => state !== 'running');
    if (stuck && this.lanes.some(({ stage }) => stage.liveTasks().some(isHeld)))
      throw new RunchartError(
        'invalid_input',
        `The Run stayed in ${stuck} for ${this.#patienceMs} ms while other code was held at a gate. If it waits for a lock, make the fake's lock answer at once with true or false, or run the locked work inside one gated method.`,
      );
    if (stuck) this.violate(CAN_END, `The Run stayed in ${stuck} for ${this.#patienceMs} ms.`);
  }

  /** Waits for all that follows from a choice. */
  async settle(): Promise<void> {
    do await this.rest(this.lanes.map(({ run }) => run));
    while (this.lanes.some((lane) => lane.goOn()));
  }

  /** Lets plugins and tool bodies that hold real things close. */
  async dispose(): Promise<void> {
    const holdsThings = (run: LiveRun): boolean =>
      actorOf(run).getSnapshot().status === 'active' &&
      [...treeOf(run)].some(
        (each) => !each.resources.isEmpty || [...each.calls.values()].some((call) => call.link.scope.isListening),
      );
    for (const { stage } of this.lanes) stage.dead = true;
    for (const run of this.lanes.flatMap(({ runs }) => runs).filter(holdsThings)) {
      const stage = run.setup.world as Stage;
      // As a store failure, which starts no undo.
      run.link.send({ type: 'fault', error: new RunchartError('store_failed', 'The replay is over.') });
      do {
        for (const held of stage.writes.splice(0)) held.reject(new Error('The replay is over.'));
      } while (!(await comeToRest([run], Math.min(this.#patienceMs, 200))) && stage.writes.length > 0);
    }
  }
}
