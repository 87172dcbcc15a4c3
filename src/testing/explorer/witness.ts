import { canonical, toJsonText } from '../../base/json.ts';
import type { LiveCall } from '../../runtime/call/live-call.ts';
import { recordAt } from '../../thread/thread.ts';
import { callName } from './names.ts';
import type { Execution } from './scenario.ts';

export const SENDABLE = 'history is sendable';
const AUTHORIZED = 'nothing denied or unapproved ran';
export const NO_REPEAT = 'no call that is unsafe to repeat ran twice';
export const CAN_END = 'every Run can reach an ending';
export const NOTHING_LEFT = 'nothing is left running';

export interface Violation {
  readonly invariant: string;
  readonly message: string;
}

/** Keeps its own account of what the person was asked and said, and of what ran, to judge the runtime by. */
export class Witness {
  readonly executions: Execution[] = [];
  readonly violations: Violation[] = [];
  /** By call id. */
  readonly asked = new Map<string, 'waiting' | 'approved' | 'denied'>();
  /** The calls whose tool said what became of them. */
  readonly answered = new Set<string>();
  readonly #forms: string[] = [];

  violate(invariant: string, message: string): void {
    if (!this.violations.some((violation) => violation.invariant === invariant))
      this.violations.push({ invariant, message });
  }

  /** All that later judgements depend on. */
  key(): unknown {
    return [
      this.executions.map(({ callId, idempotencyKey, approved }, index) => [
        callId,
        idempotencyKey,
        approved,
        this.#forms[index],
      ]),
      [...this.asked].sort(),
    ];
  }

  sawExecution(call: LiveCall): void {
    const { id: callId, key: idempotencyKey, verdict, entry, run } = call;
    const { tool } = call.record;
    const answer = this.asked.get(callId);
    const approved = answer === 'approved';
    const name = (): string => callName(run.thread, call);
    if (answer === 'denied' || verdict?.decision === 'deny')
      this.violate(AUTHORIZED, `${name()} ran although it was denied.`);
    if (!approved && (answer || verdict?.decision !== 'allow'))
      this.violate(AUTHORIZED, `${name()} ran without the approval that it needed.`);

    const form = `${tool} ${canonical(JSON.parse(toJsonText(call.args)))}`;
    const { idempotency = 'none', kind } = entry?.tool ?? {};
    const unknown = new Set(run.thread.unknownPlaces().map((place) => recordAt(place).id));
    const open = new Set(run.thread.openPlaces().map((place) => recordAt(place).id));
    const isRetry = this.executions.some((earlier) => earlier.callId === callId);
    for (const [index, earlier] of this.executions.entries()) {
      const isProtected =
        idempotency === 'read-only' || (idempotency === 'key' && earlier.idempotencyKey === idempotencyKey);
      // A sub-agent that is dispatched again goes on from its own state.
      if (isProtected || this.#forms[index] !== form || kind === 'subagent') continue;
      if (earlier.callId === callId) this.violate(NO_REPEAT, `${name()} ran twice.`);
      const isUncertain =
        unknown.has(earlier.callId) || (!this.answered.has(earlier.callId) && !open.has(earlier.callId));
      if (isUncertain && !approved && !isRetry)
        this.violate(NO_REPEAT, `${name()} repeated a call that may have taken effect, without approval.`);
    }
    this.executions.push({ tool, args: call.args as Execution['args'], approved, callId, idempotencyKey });
    this.#forms.push(form);
  }
}
