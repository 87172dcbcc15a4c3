import type { Answer } from '../../../machines/domain.ts';
import { asJson, canonical, isObject } from '../../base/json.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { Policy } from '../../define/check.ts';
import type { Tool } from '../../define/tool.ts';
import { idempotencyKeyOf } from '../../runtime/call/tool-context.ts';
import type { LiveCall } from '../../runtime/live/live.ts';
import type { EndedCall, Likeness } from '../../thread/format.ts';
import { recordAt } from '../../thread/thread.ts';
import { labelOf } from '../../thread/view.ts';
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
  /** No single path shows it. */
  readonly isOfSearch?: true;
}

/** What the witness notes of an execution, to tell whether a later one is the same action. */
interface Action {
  readonly args: string;
  readonly effectKey: string | undefined;
  readonly resources: readonly string[];
  readonly acts: boolean;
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
  readonly steps: Execution[] = [];
  readonly violate: (invariant: string, message: string) => void;
  /** Who has approved each wait, by call id. */
  readonly approvers = new Map<string, readonly string[]>();
  /** By call id. */
  readonly asked = new Map<string, 'waiting' | 'approved' | 'denied'>();
  /** The calls whose tool said what became of them. */
  readonly answered = new Set<string>();
  readonly #actions: Action[] = [];
  /** The uncertain calls whose repeat a person has approved, as `<likeness> <call id>`. */
  readonly #accepted = new Set<string>();
  /** The last decision of each bound check, by `<check> <call id>`. */
  readonly #decisions = new Map<string, unknown>();
  /** The calls and steps whose last try may have taken effect. */
  readonly #spent = new Set<string>();
  readonly #thread: number;
  #checks: ('policy' | 'reviewer')[] = [];

  constructor(thread: number, violate: Witness['violate']) {
    this.#thread = thread;
    this.violate = violate;
  }

  /** All that later judgements depend on. A read has no part in those. */
  key(): unknown {
    const acted = this.executions.flatMap(({ callId, idempotencyKey, approved }, index) =>
      this.#actions[index]?.acts
        ? `${callId} ${idempotencyKey} ${approved} ${this.answered.has(callId)} ${this.#actions[index].args}`
        : [],
    );
    return [
      [...new Set(acted)].sort(),
      [...this.asked].sort(),
      [...this.approvers].sort(),
      [...this.#spent].sort(),
      [...this.#accepted].sort(),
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

  /** An approval counts once as many people have given it as were asked for. */
  sawAnswer(callId: string, answer: Answer, needs = 1): void {
    if (answer.type === 'deny') this.asked.set(callId, 'denied');
    if (answer.type !== 'approve') return;
    const before = answer.args || needs === 1 ? [] : (this.approvers.get(callId) ?? []);
    const approvers = [...new Set([...before, answer.by ?? 'a person'])];
    this.approvers.set(callId, approvers);
    if (approvers.length >= needs || answer.args) this.asked.set(callId, 'approved');
  }

  /** `reconcile` is the user's own word that a lost try did nothing. */
  sawCleared(callId: string): void {
    this.#spent.delete(callId);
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
    // A person who approves a repeat has accepted the risk, even if a failed write then keeps that call from running.
    const hasUnspentApproval = ended.some(
      ({ id, tool }) => tool === now.tool && this.asked.get(id) === 'approved' && !this.#spent.has(id),
    );
    for (const [index, earlier] of this.executions.entries()) {
      const before = this.#actions[index] as Action;
      const hasKey = tool.idempotency === 'key' && earlier.idempotencyKey === now.idempotencyKey;
      if (earlier.tool !== now.tool || hasKey || !this.#spent.has(earlier.callId)) continue;
      const likeness = likenessOf(before, action);
      const isSettled = ended.some(({ id, settled }) => id === earlier.callId && settled);
      const doubt = thread.doubts?.get(earlier.callId);
      const isUnknown = doubt !== undefined && !(recordAt(doubt) as EndedCall).cleared;
      // Calls of steps that are open together were asked for side by side, and neither is a repeat of the other.
      const isSideBySide = thread.open.has(earlier.callId);
      const isUncertain = isUnknown || !(this.answered.has(earlier.callId) || isSettled || isSideBySide);
      const isAccepted = ['same', likeness].some((each) => this.#accepted.has(`${each} ${earlier.callId}`));
      const isWaived =
        hasUnspentApproval && ended.some(({ id, acknowledged }) => id === earlier.callId && acknowledged);
      if (isRetry || !likeness || !isUncertain || isAccepted || isWaived) continue;
      if (now.approved) this.#accepted.add(`${likeness} ${earlier.callId}`);
      else if (!isSideBySide)
        this.violate(
          NO_REPEAT,
          `${callName(call)} may repeat a call that may have taken effect, and was not approved.`,
        );
    }
  }

  sawExecution(call: LiveCall): Execution {
    const tool = call.entry?.tool as Tool;
    const own = call.step?.call ?? call;
    const { step } = recordAt(call);
    const approved = this.asked.get(own.id) === 'approved';
    const execution: Execution = {
      tool: recordAt(call).tool,
      args: own.args as Execution['args'],
      approved,
      approvedBy: approved ? (this.approvers.get(own.id) ?? []) : [],
      callId: own.id,
      idempotencyKey: idempotencyKeyOf(call),
      thread: this.#thread,
      ...(step && { step: labelOf(step) }),
    };
    // A sub-agent or a body that is dispatched again goes on from what it saved, and what happens inside it is judged.
    const isWhole = tool.kind !== 'subagent' && tool.idempotency !== 'steps';
    if (isWhole && tool.idempotency !== 'key' && this.#spent.has(call.id))
      this.violate(NO_REPEAT, `${callName(call)} ran twice.`);
    if (step) this.steps.push(execution);
    else {
      const action = {
        args: canonical(asJson(call.args)),
        effectKey: tool.effectKey?.(call.args),
        resources: call.checked?.resources ?? [],
        acts: acts(tool),
      };
      this.#judgeAuthority(call, tool);
      if (action.acts && isWhole) this.#judgeRepeat(call, tool, execution, action);
      this.executions.push(execution);
      this.#actions.push(action);
    }
    if (acts(tool)) this.#spent.add(call.id);
    return execution;
  }
}
