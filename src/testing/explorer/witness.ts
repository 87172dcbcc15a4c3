import type { Answer } from '../../../machines/domain.ts';
import { asJson, canonical, isObject } from '../../base/json.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Policy } from '../../define/check.ts';
import type { Tool } from '../../define/tool.ts';
import { idempotencyKeyOf } from '../../runtime/call/tool-context.ts';
import type { LiveCall } from '../../runtime/live/live.ts';
import type { Likeness } from '../../thread/format.ts';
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

/** What the witness notes of an execution, to tell whether a later one is the same action. */
interface Action {
  readonly args: string;
  readonly effectKey: string | undefined;
  readonly resources: readonly string[];
}

/** From the tool's own definition, and not from what the runtime has made of it. */
const acts = ({ idempotency, managed }: Tool): boolean =>
  idempotency !== 'read-only' && (!managed || [managed.effects].flat().some((effect) => effect !== 'read'));

function likenessOf(a: Action, b: Action): Likeness | undefined {
  if (a.args === b.args || (a.effectKey !== undefined && a.effectKey === b.effectKey)) return 'same';
  const mayOverlap =
    a.resources.length === 0 || b.resources.length === 0 || a.resources.some((each) => b.resources.includes(each));
  return a.effectKey === undefined && mayOverlap ? 'similar' : undefined;
}

/** Keeps its own account of what checks and people said, and of what ran, to judge the runtime by. */
export class Witness {
  readonly executions: Execution[] = [];
  readonly violations: Violation[] = [];
  /** By call id. */
  readonly asked = new Map<string, 'waiting' | 'approved' | 'denied'>();
  /** The calls whose tool said what became of them. */
  readonly answered = new Set<string>();
  readonly #actions: Action[] = [];
  /** The uncertain calls whose repeat a person has approved, as `<likeness> <call id>`. */
  readonly #accepted = new Set<string>();
  /** The last decision of each bound check, by `<check> <call id>`. */
  readonly #decisions = new Map<string, unknown>();
  #checks: ('policy' | 'reviewer')[] = [];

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
        this.#actions[index],
      ]),
      [...this.asked].sort(),
    ];
  }

  /** The same bindings, with a policy and a reviewer whose answers the witness hears. */
  watching(bindings: Bindings = {}): Bindings {
    this.#checks = (['policy', 'reviewer'] as const).filter((name) => typeof bindings[name] === 'function');
    const heard =
      (name: 'policy' | 'reviewer'): Policy =>
      async (request, ctx) => {
        this.#decisions.set(`${name} ${ctx.callId}`, 'deny');
        const answer = await (bindings[name] as Policy)(request, ctx);
        this.#decisions.set(`${name} ${ctx.callId}`, isObject(answer) ? answer.decision : answer);
        return answer;
      };
    return { ...bindings, ...Object.fromEntries(this.#checks.map((name) => [name, heard(name)])) };
  }

  sawAnswer(callId: string, { type }: Answer): void {
    if (type === 'approve' || type === 'deny') this.asked.set(callId, type === 'deny' ? 'denied' : 'approved');
  }

  #judgeAuthority(call: LiveCall, tool: Tool): void {
    const answer = this.asked.get(call.id);
    const checks = tool.kind === 'subagent' ? [] : this.#checks;
    const decisions = [
      call.checked?.verdict.decision,
      ...checks.map((name) => this.#decisions.get(`${name} ${call.id}`)),
    ];
    const unheard = checks.find((name) => !this.#decisions.has(`${name} ${call.id}`));
    if (unheard) this.violate(AUTHORIZED, `${callName(call)} ran although the ${unheard} never saw it.`);
    if (answer === 'denied' || decisions.includes('deny'))
      this.violate(AUTHORIZED, `${callName(call)} ran although it was denied.`);
    if (answer !== 'approved' && (answer || decisions.some((decision) => decision !== 'allow')))
      this.violate(AUTHORIZED, `${callName(call)} ran without the approval that it needed.`);
  }

  #judgeRepeat(call: LiveCall, tool: Tool, now: Execution, action: Action): void {
    const { thread } = call.run.workspace;
    const ended = thread.transcripts().flatMap(({ calls }) => calls.filter((each) => each.phase === 'ended'));
    const isRetry = this.executions.some((earlier) => earlier.callId === call.id);
    for (const [index, earlier] of this.executions.entries()) {
      const before = this.#actions[index] as Action;
      const hasKey = tool.idempotency === 'key' && earlier.idempotencyKey === now.idempotencyKey;
      if (earlier.tool !== now.tool || hasKey) continue;
      if (earlier.callId === call.id) this.violate(NO_REPEAT, `${callName(call)} ran twice.`);
      const likeness = likenessOf(before, action);
      const isSettled = ended.some(({ id, settled }) => id === earlier.callId && settled);
      const isUnknown = thread.doubts?.has(earlier.callId) === true;
      // Calls of steps that are open together were asked for side by side, and neither is a repeat of the other.
      const isSideBySide = thread.open.has(earlier.callId);
      const isUncertain = isUnknown || !(this.answered.has(earlier.callId) || isSettled || isSideBySide);
      const isAccepted = ['same', likeness].some((each) => this.#accepted.has(`${each} ${earlier.callId}`));
      if (isRetry || !likeness || !isUncertain || isAccepted) continue;
      if (now.approved) this.#accepted.add(`${likeness} ${earlier.callId}`);
      else if (!isSideBySide)
        this.violate(
          NO_REPEAT,
          `${callName(call)} may repeat a call that may have taken effect, and was not approved.`,
        );
    }
  }

  sawExecution(call: LiveCall): void {
    const tool = call.entry?.tool as Tool;
    const execution: Execution = {
      tool: recordAt(call).tool,
      args: call.args as Execution['args'],
      approved: this.asked.get(call.id) === 'approved',
      callId: call.id,
      idempotencyKey: idempotencyKeyOf(call),
    };
    const action = {
      args: canonical(asJson(call.args)),
      effectKey: tool.effectKey?.(call.args),
      resources: call.checked?.resources ?? [],
    };
    this.#judgeAuthority(call, tool);
    // A sub-agent that is dispatched again goes on from its own transcript, and the calls inside it are judged.
    if (acts(tool) && tool.kind !== 'subagent') this.#judgeRepeat(call, tool, execution, action);
    this.executions.push(execution);
    this.#actions.push(action);
  }
}
