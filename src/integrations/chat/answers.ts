import { latestCallsIn, withoutApprovals } from './messages.ts';
import type { PageAnswer } from './protocol.ts';
import type { Decision, SdkChat } from './sdk.ts';
import { Refused } from './server.ts';
import type { ToolPart } from './view.ts';

const isDecision = ({ state }: PageAnswer): boolean => state === 'approval-responded';
/** The server marks every call that has ended as `providerExecuted`, so any other output is the page's own. */
const isOutput = ({ state, providerExecuted }: ToolPart): boolean =>
  providerExecuted === false && state.startsWith('output');
const keyOf = ({ toolCallId, state, approval }: PageAnswer): string => `${toolCallId} ${state} ${approval?.id}`;

/** `addToolApprovalResponse` and `addToolOutput` only mark a part. This finds the answers there, and posts them. */
export class Answers {
  readonly #chat: SdkChat;
  readonly #send: (answers: readonly PageAnswer[]) => Promise<unknown>;
  /** The answers that the messages still hold, and that are not to be posted again. */
  readonly #settled = new Set<string>();
  readonly #remembered = new Set<string>();

  constructor(chat: SdkChat, send: (answers: readonly PageAnswer[]) => Promise<unknown>) {
    this.#chat = chat;
    this.#send = send;
  }

  get areDue(): boolean {
    return this.#due().length > 0;
  }

  async give(decision: Decision, remember = false): Promise<void> {
    this.#remembered[remember ? 'add' : 'delete'](decision.id);
    await this.#chat.addToolApprovalResponse(decision);
  }

  /**
   * Returns what to tell the user, if an answer did not count. A client call's output is a fact, and stays due until it
   * arrives. A decision belongs to its moment, and is taken back, unless a reply that is being read would restore it.
   */
  async post(isReading: boolean): Promise<string | undefined> {
    const answers = this.#due();
    const settle = (some: readonly PageAnswer[]): void => {
      for (const answer of some) this.#settled.add(keyOf(answer));
    };
    try {
      await this.#send(answers);
      settle(answers);
      return undefined;
    } catch (error) {
      if (error instanceof Refused) {
        settle(answers);
        return error.message;
      }
      if (!answers.some(isDecision)) throw error;
      if (isReading) settle(answers.filter(isDecision));
      this.#chat.messages = withoutApprovals(this.#chat.messages);
      return 'Your answer was not sent. Give it again.';
    }
  }

  /** For when the messages have been replaced with the server's. */
  forget(): void {
    this.#settled.clear();
  }

  #due(): PageAnswer[] {
    return latestCallsIn(this.#chat.messages)
      .filter((part) => (isDecision(part) || isOutput(part)) && !this.#settled.has(keyOf(part)))
      .map(({ toolCallId, state, output, errorText, approval }) => ({
        toolCallId,
        state,
        output,
        errorText,
        approval: approval && { ...approval, remember: this.#remembered.has(approval.id) || undefined },
      }));
  }
}
