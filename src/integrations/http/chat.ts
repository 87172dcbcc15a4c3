import { hash, randomUUID } from 'node:crypto';
import type { Answer } from '../../../machines/domain.ts';
import { type ErrorCode, RunchartError } from '../../base/errors.ts';
import { checkOptions, is } from '../../base/options.ts';
import type { Agent } from '../../define/agent.ts';
import type { RunEvent } from '../../define/events.ts';
import type { RunInput, RunOptions } from '../../define/run.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { inStore, summaryIn } from '../../store/layout.ts';
import { checkOwner } from '../../store/owner.ts';
import { type Found, readJournal, readThread } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import { dueAtOf } from '../../thread/due.ts';
import { isLeftUnattended, Thread } from '../../thread/thread.ts';
import type { Pending } from '../../thread/view.ts';
import type { CallWait } from '../chat/protocol.ts';
import { unchangedSince } from '../revision.ts';
import { shareDrafts } from './drafts.ts';
import type { Caller, HandlerOptions } from './options.ts';
import { Refusal } from './refusal.ts';
import { Running } from './running.ts';
import { NO_TURNS, promptIdOf, type Turn, turnsOf, type UserMessage, type WaitingCall, withoutWaits } from './turns.ts';

/** What all the requests of one handler share. */
export interface Endpoint {
  readonly agent: Agent<unknown>;
  readonly store: Store;
  readonly options: HandlerOptions;
  /** The Runs of this process, by Thread. */
  readonly running: Map<string, Running>;
  /** Tells the host. It never throws. */
  report(error: unknown): void;
}

export interface Stored extends Found {
  readonly status: ThreadStatus;
  readonly turns: readonly Turn[];
}

/**
 * The id of the Thread behind an owner's chat. The browser picks the chat id, so the owner is part of it, at a fixed
 * length: no choice of chat id names, or takes first, a Thread of anyone else. `namespace` is the handler's, if it has one.
 *
 * @example
 * const thread = await store.get(chatThreadId('customer-7', 'support'));
 */
export function chatThreadId(owner: string, chatId: string, namespace = ''): string {
  const shape = { owner: is.name, chatId: is.name, namespace: is.string };
  checkOptions('invalid_input', 'chat', { owner, chatId, namespace }, shape, ['owner', 'chatId']);
  const kind = namespace === '' ? 'chat' : `chat-${encodeURIComponent(namespace)}`;
  return `${kind}:${hash('sha256', owner, 'base64url')}:${chatId}`;
}

/** Whether a Run would get anywhere without a new answer. A turn that has ended is not taken up again. */
export function canGoOn({ status, thread, mail }: Stored): boolean {
  if (status !== 'suspended') return status === 'crashed';
  return mail.length > 0 || dueAtOf(thread, status) <= Date.now();
}

const ENTRIES_SINCE_END = 100;

const WHILE_PREPARING: readonly RunEvent['type'][] = ['start', 'state', 'transition', 'warning'];

/** One request's access to one of its caller's chats. */
export class Chat {
  readonly endpoint: Endpoint;
  readonly caller: Caller;
  readonly threadId: string;
  readonly #requestId = randomUUID();

  constructor(endpoint: Endpoint, caller: Caller, chatId: string) {
    this.endpoint = endpoint;
    this.caller = caller;
    this.threadId = chatThreadId(caller.owner, chatId, endpoint.options.namespace);
  }

  get running(): Running | undefined {
    return this.endpoint.running.get(this.threadId);
  }

  /** The name in which this request answers. */
  get by(): string {
    return this.caller.by ?? this.caller.owner;
  }

  async read(): Promise<Stored | undefined> {
    const found = await readThread(this.endpoint.store.backend, this.threadId);
    if (!found) return undefined;
    checkOwner(found.thread, this.threadId, this.caller.owner);
    this.#checkAgent(summaryIn(found.row).agent);
    return { ...found, status: found.row.status, turns: turnsOf(found.thread) };
  }

  /** Why the latest Run failed. Only answers and signals can have been written since it ended. */
  async failureIn({ position }: Stored): Promise<ErrorCode | undefined> {
    let code: ErrorCode | undefined;
    const after = Math.max(0, (position?.seq ?? 0) - ENTRIES_SINCE_END);
    for await (const entry of readJournal(this.endpoint.store.backend, this.threadId, after))
      if (entry.type === 'run-end') code = entry.code;
    return code;
  }

  /** Or another agent would read the chat, and another handler's `canAnswer` would decide on its calls. */
  #checkAgent(name: string): void {
    const { agent, options, report } = this.endpoint;
    if (name === agent.name || options.namespace !== undefined) return;
    const remedy = `Give one of the handlers a \`namespace\`. If the agent was renamed, \`namespace: ''\` keeps its chats.`;
    report(new RunchartError('forbidden', `The agent '${agent.name}' was refused a chat of '${name}'. ${remedy}`));
    throw new Refusal(403, 'forbidden', 'This chat belongs to another agent. Use another chat id.');
  }

  /** A check that throws says no. */
  async #may(check: 'canAnswer' | 'canRemember', pending: Pending): Promise<boolean> {
    try {
      return (await this.endpoint.options[check]?.(pending, this.caller)) === true;
    } catch (error) {
      this.endpoint.report(error);
      return false;
    }
  }

  hasApproved({ pending }: WaitingCall): boolean {
    return pending.approvedBy?.includes(this.by) === true;
  }

  /** A client call is always the browser's to answer, and an event or a timer never is. */
  async canAnswer(call: WaitingCall): Promise<boolean> {
    const { pending, isUnattended } = call;
    if (pending.kind !== 'approval') return pending.kind === 'client';
    if (pending.approvers?.includes(this.by) === false || this.hasApproved(call)) return false;
    return isUnattended || this.#may('canAnswer', pending);
  }

  /** For a call that this caller can answer. A question inside a tool, or one for several people, is asked each time. */
  async canRemember({ pending, isUnattended }: WaitingCall): Promise<boolean> {
    return (
      !isUnattended && pending.name === undefined && (pending.needs ?? 1) === 1 && this.#may('canRemember', pending)
    );
  }

  /** What this caller is told of a wait. */
  async describe(call: WaitingCall): Promise<CallWait> {
    const { kind, name, expiresAt, needs, approvedBy, reason, details, resources } = call.pending;
    const votes = approvedBy && { needs, approvals: approvedBy.length, hasApproved: this.hasApproved(call) };
    const wait = { kind, name, expiresAt, ...votes };
    if (kind !== 'approval' || !(await this.canAnswer(call))) return { ...wait, canAnswer: false };
    const canRemember = (await this.canRemember(call)) || undefined;
    return { ...wait, canAnswer: true, canRemember, reason, details, resources, approvedBy };
  }

  /**
   * Whether this request may hand a client call to its browser. A reply may be read many times, after a reload or in a
   * second tab, so a call that is unsafe to repeat goes to the first that asks. A store keeps only the first post to a key.
   */
  async handOver({ id, isHandedOnce }: WaitingCall): Promise<boolean> {
    if (!isHandedOnce) return true;
    const { threadId, endpoint } = this;
    const [key, json] = [`notes/handed/${id}`, JSON.stringify(this.#requestId)];
    return inStore(`hand over a call of Thread '${threadId}'`, async () => {
      await endpoint.store.backend.post(threadId, [key, json]);
      return (await endpoint.store.backend.read(threadId, { from: key, to: `${key}-` }))?.parts[0]?.[1] === json;
    });
  }

  /** Saves answers, for the Run that has the Thread, in any process, or else for the next. */
  async answer(answers: readonly Answer[]): Promise<void> {
    await this.endpoint.agent.answer(this.threadId, answers, { owner: this.caller.owner });
  }

  /** Starts a turn. */
  prompt(stored: Stored | undefined, user: UserMessage, answers: readonly Answer[] = []): Promise<Running> {
    const { thread = new Thread(this.threadId), turns = NO_TURNS } = stored ?? {};
    const message = { id: user.id, promptId: promptIdOf(user), content: user.content };
    const options = { state: unchangedSince(thread), promptId: message.promptId };
    return this.#start({ answers, prompt: user.prompt }, options, [...turns, { message, steps: [] }], true);
  }

  /** Goes on with the latest turn. If that was left unattended, it stays so unless a person has asked for this. */
  resume(stored: Stored, isAsked: boolean, answers: readonly Answer[] = []): Promise<Running> {
    const { thread, turns } = stored;
    const last = turns.at(-1) as Turn;
    const steps = withoutWaits(last.steps, ({ id }) => answers.some((answer) => answer.id === id));
    const options = { state: unchangedSince(thread) };
    return this.#start({ answers }, options, turns.with(-1, { ...last, steps }), isAsked || !isLeftUnattended(thread));
  }

  /**
   * Waits until the Run has the Thread, so that a refusal can still be an HTTP status. It is refused with `conflict` if
   * a Run or a cancel has come since the Thread was read.
   */
  async #start(
    input: RunInput,
    options: Pick<RunOptions, 'promptId' | 'state'>,
    turns: readonly Turn[],
    isAttended: boolean,
  ): Promise<Running> {
    const { threadId, endpoint } = this;
    const { owner, bindings } = this.caller;
    const presence = { isGone: !isAttended };
    const unattended = endpoint.options.onDisconnect === 'continue' ? undefined : () => presence.isGone;
    const run = endpoint.agent.stream(input, {
      ...options,
      threadId,
      owner,
      bindings,
      unattended,
    });
    const events = run[Symbol.asyncIterator]();
    let first: RunEvent;
    do first = (await events.next()).value;
    while (WHILE_PREPARING.includes(first.type));
    // It failed before it did anything, as when the store is down or a `forRun` throws.
    if (first.type === 'finish' && first.result.status === 'failed') throw first.result.error;

    const running = new Running(run, events, first, turns, presence);
    const forget = (): unknown => this.running === running && endpoint.running.delete(threadId);
    endpoint.running.set(threadId, running);
    run.result.then(forget, forget);
    shareDrafts(endpoint.store, running).catch(endpoint.report);
    return running;
  }
}
