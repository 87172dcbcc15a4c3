import { messageOf } from '../base/errors.ts';
import type { TranscriptState, Withheld } from '../thread/format.ts';
import { refusedFile } from './failure.ts';
import type { Model } from './spec.ts';
import { newFilesIn } from './withheld.ts';

/** What to leave out of later requests, because a provider has refused it. */
export interface Mend {
  readonly withheld: readonly Withheld[];
  /** Whether the request is sent again at once, with `message` as a warning. If not, the Run fails with it. */
  readonly goesOn: boolean;
  readonly message: string;
}

export function mendFor(refusal: unknown, transcript: TranscriptState, model: Model): Mend | undefined {
  const blame = refusedFile(refusal);
  const withheld = blame === 'no' ? [] : newFilesIn(transcript, model, blame === 'yes');
  if (withheld.length === 0) return undefined;
  const message = `The model '${model.modelId}' refused a request with new files. The Thread keeps them, and after a new prompt this model is sent a note in their place. The provider said: ${messageOf(refusal)}`;
  return { withheld, goesOn: false, message };
}
