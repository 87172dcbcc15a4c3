import type { Command as HostCommand } from '../../../machines/domain.ts';
import type { Mail } from '../../../machines/effects.ts';
import { type Awaitable, isThenable } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';

export type Command = HostCommand | Mail;

export const runEnded = (): RunchartError =>
  new RunchartError(
    'run_ended',
    'The Run has ended. Start a new Run on its Thread, with the answers or the prompt as its input.',
  );

interface Receipt {
  resolve(): void;
  reject(error: RunchartError): void;
}

/** The answers, signals and prompts that have been sent to a live Run. They are taken one at a time, in order. */
export class Commands {
  #receipts: Map<Command, Receipt[]> | undefined;
  #held: Command[] | undefined;
  #last: PromiseLike<void> | undefined;

  /** The promise that `send` gives for a command. */
  receiptFor(command: Command): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#receipts ??= new Map();
      this.#receipts.set(command, [...(this.#receipts.get(command) ?? []), { resolve, reject }]);
    });
  }

  acknowledge(command: Command, refusal?: RunchartError): void {
    const receipts = this.#receipts?.get(command);
    const receipt = receipts?.shift();
    if (receipts?.length === 0) this.#receipts?.delete(command);
    if (refusal) receipt?.reject(refusal);
    else receipt?.resolve();
  }

  refuseAll(): void {
    for (const receipts of this.#receipts?.values() ?? []) for (const { reject } of receipts) reject(runEnded());
  }

  hold(command: Command): void {
    this.#held ??= [];
    this.#held.push(command);
  }

  takeHeld(): Command[] {
    return this.#held?.splice(0) ?? [];
  }

  /** Runs `work`, which must not fail, after all that came before it: at once if nothing is under way. */
  inTurn(work: () => Awaitable<void>): void {
    const result = this.#last ? this.#last.then(work) : work();
    if (!isThenable(result)) return;
    const last: PromiseLike<void> = result.then(() => {
      if (this.#last === last) this.#last = undefined;
    });
    this.#last = last;
  }
}
