import type { Answer, Prompt, Status } from '../../../machines/domain.ts';
import type { RunInput } from '../../define/run.ts';
import type { LateResult } from '../../store/layout.ts';
import type { Namespace, SavedAnswer } from '../../thread/format.ts';
import type { UserPart } from '../../thread/messages.ts';
import type { CallRef, Transcript } from '../../thread/thread.ts';

/** Input that is well-formed, and has not yet been held against the Thread. */
export interface Input {
  readonly answers: readonly Answer[];
  /** As the host gave it, and as history would keep it. */
  readonly prompt: { readonly given: Prompt; readonly content: readonly UserPart[] } | undefined;
}

/** What has come for a Thread since it was last written: in the store's inbox, or in a state that could not be saved. */
export interface Arrears {
  readonly results: readonly LateResult[];
  readonly namespaces: readonly (readonly [Transcript, Namespace])[];
}

export const NO_ARREARS: Arrears = { results: [], namespaces: [] };

export interface Accepted {
  readonly ref: CallRef;
  readonly answer: Answer;
  readonly saved: SavedAnswer;
}

/** Input that has passed every check, and what recording it will do. */
export interface Admission {
  readonly accepted: readonly Accepted[];
  readonly arrears: Arrears;
  /** Calls whose saved answer has turned out to be invalid, each with the reason. They wait again. */
  readonly returned: readonly (readonly [CallRef, string])[];
  /** The open calls that the prompt closes. */
  readonly closed: readonly CallRef[];
  readonly prompt: readonly UserPart[] | undefined;
}

/** A Run's input on its way into the Thread. Each state of `preparing` takes one field and leaves the next. */
export class Intake {
  given: RunInput | undefined;
  input: Input | undefined;
  arrears: Arrears = NO_ARREARS;
  admission: Admission | undefined;
  /** The status that the store had for the Thread. */
  foundStatus: Status | 'crashed' | 'stuck' | undefined;

  constructor(given: RunInput) {
    this.given = given;
  }
}
