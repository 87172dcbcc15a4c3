// What a body asks for through `ctx`, checked and put in one form.
import { hash } from 'node:crypto';
import { RunchartError } from '../../base/errors.ts';
import { canonical, frozenJson } from '../../base/json.ts';
import { checkOptions, is } from '../../base/options.ts';
import { validateOnly } from '../../define/schema.ts';
import type { StepContext, StepOptions, Steps } from '../../define/steps.ts';
import type { Step } from '../../thread/format.ts';
import { APPROVERS_SHAPE, quorumsOf } from '../call/approvers.ts';
import { shortReason } from '../call/wording.ts';
import type { LiveCall, StepOf } from '../live/live.ts';

export interface Operation extends Pick<StepOf, 'question' | 'schema'> {
  readonly step: Step;
  readonly work?: (step: StepContext) => unknown;
  readonly options?: StepOptions<unknown>;
  /** How long a wait for an event or a timer lasts. */
  readonly ms?: number | undefined;
}

const duration = (value: unknown) => (typeof value === 'number' && value >= 0 ? undefined : 'a number of milliseconds');
const STEP_SHAPE = {
  idempotency: is.oneOf('none', 'read-only', 'key'),
  reconcile: is.function,
  undo: is.function,
  timeoutMs: is.wholeNumber(1),
};
const ASK_SHAPE = { reason: is.string, details: is.anything, code: is.string, ...APPROVERS_SHAPE };
const WAIT_SHAPE = { schema: is.anything, timeoutMs: duration, signal: is.name };
const ARGUMENTS = { name: is.name, work: is.function, ms: duration };

const checkArguments = (method: string, given: object): void =>
  checkOptions('invalid_input', `ctx.${method}()`, given, ARGUMENTS, Object.keys(given));

export function stepsFor(call: LiveCall, begin: (operation: Operation) => Promise<never>): Steps {
  const refuse = (problem: string): never => {
    throw new RunchartError('invalid_input', `${problem}.`);
  };
  return {
    step(name, work, options = {}) {
      checkArguments('step', { name, work });
      checkOptions('invalid_input', `ctx.step('${name}')`, options, STEP_SHAPE);
      const step = {
        name,
        kind: 'work',
        ...(options.undo && { hasUndo: true }),
        ...(options.reconcile && { reconciles: true }),
      } as const;
      return begin({ step, work, options: options as StepOptions<unknown> });
    },
    ask(name, options) {
      checkArguments('ask', { name });
      const path = `ctx.ask('${name}')`;
      checkOptions('invalid_input', path, options, ASK_SHAPE, ['reason']);
      const reason = shortReason(options.reason);
      const details =
        options.details === undefined
          ? undefined
          : frozenJson(options.details, `${path}.details`, call.run.setup.limits.resultBytes, refuse);
      const objection = hash('sha256', canonical(options.code ?? [reason, details ?? null]), 'base64url');
      return begin({
        step: { name, kind: 'ask' },
        question: { objection, reason, details, quorums: quorumsOf(options, 'invalid_input') },
      });
    },
    waitFor(name, options = {}) {
      checkArguments('waitFor', { name });
      checkOptions('invalid_input', `ctx.waitFor('${name}')`, options, WAIT_SHAPE);
      const schema = options.schema && validateOnly(options.schema, `The schema of ctx.waitFor('${name}')`);
      const { signal } = options;
      return begin({ step: { name, kind: 'event', ...(signal && { signal }) }, schema, ms: options.timeoutMs });
    },
    sleep(name, ms) {
      checkArguments('sleep', { name, ms });
      return begin({ step: { name, kind: 'timer' }, ms });
    },
  };
}
