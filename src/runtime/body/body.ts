// One run of a body from the top. It hands the body what its steps gave, in the order that they gave it, begins the
// steps that are new, and reports where the body has come to rest. Whenever it stops short of its end, its promises are
// simply never settled, so that no `catch` or `finally` of the tool's takes a pause for a failure.
import { AsyncLocalStorage } from 'node:async_hooks';
import { messageOf, RunchartError } from '../../base/errors.ts';
import { MAX_STEPS_PER_CALL } from '../../base/limits.ts';
import type { Steps } from '../../define/steps.ts';
import { isAskedAgain, owedUndos, type StepRecord, stepsOf } from '../../thread/body.ts';
import type { EndedCall, Step } from '../../thread/format.ts';
import { type CallRef, isUnknown, recordAt } from '../../thread/thread.ts';
import type { LiveBody, LiveCall, Trouble } from '../live/live.ts';
import { type Asked, endedAmong, isAnyWorking, overAt, troubleOfUnknown } from './asked.ts';
import { type Operation, stepsFor } from './operations.ts';
import { openStep, resultFor, savedValueOf, startStep } from './step.ts';

type Given = { readonly value: unknown } | { readonly thrown: unknown };

/** The body whose step the running code is a part of. */
const atWork = new AsyncLocalStorage<Body>();

const keyOf = ({ kind, name }: Step): string => `${kind} ${name}`;

/** What a `wrapCall` hook gets from `next()` when the body has stopped short. The call has already gone on by then. */
const stoppedShort = (): RunchartError =>
  new RunchartError('suspended', 'The tool has stopped to wait, and may be run again from the top.');

export class Body implements LiveBody {
  hasMoved = false;
  readonly #call: LiveCall;
  readonly #scope: LiveCall['link']['scope'];
  readonly #isUnwinding: boolean;
  readonly #saved = new Map<string, CallRef>();
  /** The saved steps that the body must come to before anything new may begin. */
  readonly #unreached: Set<string>;
  readonly #byName = new Map<string, Operation>();
  /** What the body has asked for and not yet been given. */
  readonly #asked = new Set<Asked>();
  // Each of these two is worked off from its end, and made afresh when it is empty or something may belong before it.
  #toGive: [Asked, EndedCall][] = [];
  #toUndo: StepRecord[] = [];
  #given: Given | undefined;
  #isDue = false;
  #saves = 0;
  #finish: (given: Given) => void = () => {};

  constructor(call: LiveCall) {
    const { thread } = call.run.workspace;
    const transcript = thread.body(call.id);
    const steps = stepsOf(thread, call.id);
    this.#call = call;
    this.#scope = call.link.scope;
    this.#isUnwinding = recordAt(call).unwinding !== undefined;
    if (transcript)
      for (const [index, { step }] of steps.entries()) this.#saved.set(keyOf(step), { transcript, index });
    const needed = this.#isUnwinding
      ? [...owedUndos(steps), ...steps.filter((each) => each.step.reconciles && isUnknown(each))]
      : steps;
    this.#unreached = new Set(needed.map(({ step }) => keyOf(step)));
    call.body = this;
  }

  get isBusy(): boolean {
    return this.#isDue;
  }

  /** Settles as the body does, once its steps have ended. It rejects if the body stops short. */
  run(execute: (steps: Steps) => unknown): Promise<unknown> {
    const ended = (given: Given): void => {
      this.#given = given;
      this.#lookSoon();
    };
    return new Promise((resolve, reject) => {
      this.#finish = (given) => ('value' in given ? resolve(given.value) : reject(given.thrown));
      this.#lookSoon();
      (async () => execute(stepsFor(this.#call, (operation) => this.#ask(operation))))().then(
        (value) => ended({ value }),
        (thrown) => ended({ thrown }),
      );
    });
  }

  stop(how: 'cancel' | 'park'): void {
    for (const { live } of [...this.#asked]) live?.link.send({ type: how });
    this.#finish({ thrown: stoppedShort() });
  }

  notice(stepId: string): void {
    this.#toUndo = [];
    this.#call.run.calls.get(stepId)?.link.send({ type: 'wake' });
    this.#lookSoon();
  }

  judgeFit(): void {
    if (this.#unreached.size === 0 || this.#isDue || isAnyWorking(this.#asked)) return;
    const names = [...this.#unreached].slice(0, 5).map((key) => `'${key.slice(key.indexOf(' ') + 1)}'`);
    const instead = [...this.#asked].find(({ ref }) => !ref)?.operation.step.name;
    const thrown = this.#given && 'thrown' in this.#given ? this.#given.thrown : undefined;
    this.#leave({
      code: 'steps_changed',
      text: `The tool no longer fits its saved steps: it did not come to ${names.join(', ')}${instead ? `, and came to '${instead}' instead` : ''}. Nothing was repeated. It goes on when its code is as it was.`,
      thrown,
    });
  }

  #ask(operation: Operation): Promise<never> {
    const { name } = operation.step;
    const refuse = (problem: string): never => {
      throw new RunchartError('invalid_input', `The tool '${recordAt(this.#call).tool}' ${problem}`);
    };
    if (atWork.getStore() === this)
      refuse(`begins '${name}' inside another step, which would skip it the next time. Move it out.`);
    if (this.#byName.has(name))
      refuse(`uses the name '${name}' twice in one call. In a loop, put the index in the name.`);
    if (this.#byName.size === MAX_STEPS_PER_CALL)
      refuse(
        `has more than the limit of ${MAX_STEPS_PER_CALL} steps and waits in one call. Do more in each, or use several calls.`,
      );
    this.#byName.set(name, operation);
    this.#unreached.delete(keyOf(operation.step));
    const result = new Promise((settle) => this.#enqueue(operation, settle));
    // A step that the body does not await must not end the process when it fails.
    result.catch(() => {});
    return result as Promise<never>;
  }

  #enqueue(operation: Operation, settle: Asked['settle']): void {
    const ref = this.#saved.get(keyOf(operation.step));
    if (ref) this.#toGive = [];
    this.#asked.add({ operation, ref, live: undefined, settle });
    this.#lookSoon();
  }

  /** When the microtasks have run out, by which time the body has gone as far as it can. */
  #lookSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() =>
      process.nextTick(() => {
        this.#isDue = false;
        if (this.#saves === 0)
          this.#scope.within(() => this.#giveNext() || this.#beginSteps() || this.#rest(), undefined);
      }),
    );
  }

  /** Nothing reaches the body before it is saved. If it cannot be, the Run fails and stops the call. */
  #save(): void {
    const saving = this.#call.run.workspace.session.save();
    if (saving) this.#saves++;
    saving?.then((isSaved) => {
      if (isSaved) this.#saves--;
      this.#lookSoon();
    });
    this.#lookSoon();
  }

  #giveNext(): boolean {
    if (this.#toGive.length === 0) this.#toGive = endedAmong(this.#asked);
    const next = this.#toGive.pop();
    if (next === undefined) return false;
    const [asked, record] = next;
    this.#asked.delete(asked);
    this.hasMoved ||= asked.live !== undefined;
    asked.settle(resultFor(asked.operation, record, asked.live?.trouble?.thrown));
    this.#lookSoon();
    return true;
  }

  #mayBegin({ operation: { step, options }, ref, live }: Asked): boolean {
    const record = ref && recordAt(ref);
    if (live) return false;
    if (record?.phase === 'ended') return isUnknown(record) && options?.reconcile !== undefined;
    if (this.#isUnwinding) return step.kind === 'undo' || record?.reopened === true;
    return record !== undefined || (this.#unreached.size === 0 && !(this.#given && 'thrown' in this.#given));
  }

  /** Waits that are over end one by one, in the order in which they were over, since that decides a `Promise.race`. */
  #beginSteps(): boolean {
    const isEnding = (asked: Asked): boolean => !asked.operation.work && isAnyWorking([asked]);
    const all = [...this.#asked];
    const ready = (all.some(isEnding) ? [] : all.filter((asked) => this.#mayBegin(asked)))
      .map((asked) => ({ asked, at: overAt(asked, this.#call.run) }))
      .sort((a, b) => (a.at === b.at ? 0 : a.at - b.at));
    for (const { asked } of ready) {
      const { work } = asked.operation;
      const guarded: Operation['work'] = (step) => atWork.run(this, () => work?.(step));
      this.hasMoved ||= asked.ref === undefined;
      asked.live = openStep(this.#call, { ...asked.operation, ...(work && { work: guarded }) }, asked.ref, () =>
        this.#save(),
      );
      asked.ref = asked.live;
      startStep(asked.live, this.#call);
      if (this.#scope.isOver || isEnding(asked)) break;
    }
    if (ready.length > 0) this.#lookSoon();
    return ready.length > 0;
  }

  #rest(): void {
    if (isAnyWorking(this.#asked)) return;
    const open = [...this.#asked].flatMap(({ ref }) => (ref ? recordAt(ref) : []));
    if (this.#unreached.size > 0 && !open.some(isAskedAgain)) {
      if (this.#given) this.judgeFit();
      else this.#scope.report({ type: 'body.astray' });
    } else if (this.#isUnwinding) this.#undoNext();
    else if (this.#given && ('thrown' in this.#given || !open.some(isUnknown))) {
      for (const { live } of [...this.#asked]) live?.link.send({ type: 'park' });
      this.#finish(this.#given);
    } else if (open.some(isUnknown)) this.#leave(troubleOfUnknown(this.#asked));
    else if (open.length > 0) this.#leave(undefined);
  }

  /** Reports that the body has stopped short: to wait, or with trouble that leaves its call unknown. */
  #leave(trouble: Trouble | undefined): void {
    this.#call.trouble = trouble;
    for (const { live } of [...this.#asked]) live?.link.send({ type: 'park' });
    if (this.#isUnwinding) this.#scope.report({ type: 'undone', outcome: 'unknown' });
    else this.#scope.report({ type: trouble ? 'body.uncertain' : 'body.blocked' });
    this.#finish({ thrown: stoppedShort() });
  }

  /** One at a time, the last first. One that fails or is lost does not hold up the rest. */
  #undoNext(): void {
    const { id, run } = this.#call;
    const steps = stepsOf(run.workspace.thread, id);
    if (this.#toUndo.length === 0) this.#toUndo = owedUndos(steps).reverse();
    const next = this.#toUndo.pop();
    const { name } = next?.step ?? {};
    const options = name === undefined ? undefined : this.#byName.get(name)?.options;
    if (next && name && options?.undo) {
      const work: Operation['work'] = async (step) =>
        void (await options.undo?.(savedValueOf(next as EndedCall), step));
      const warn = (error: unknown): void =>
        run.reporter.warn(`The undo of '${name}' in '${next.tool}' failed: ${messageOf(error)}`);
      this.#enqueue(
        { step: { name, kind: 'undo' }, work, options: { timeoutMs: options.timeoutMs } },
        (result) => void result.catch(warn),
      );
    } else if (next) {
      this.#toUndo = [];
      this.#unreached.add(keyOf({ ...next.step, name: `the undo of ${name}` }));
      this.judgeFit();
    } else
      this.#scope.report({
        type: 'undone',
        outcome: steps.some(isUnknown) ? 'unknown' : (recordAt(this.#call).unwinding?.outcome ?? 'failed'),
      });
  }
}

export const runBody = (call: LiveCall, execute: (steps: Steps) => unknown): Promise<unknown> =>
  new Body(call).run(execute);
