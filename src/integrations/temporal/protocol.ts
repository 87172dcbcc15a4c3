// All that enters a workflow's history is on this page. Prompts, answers, metadata and results go through the store.

export const WORKFLOW = 'runchartThread';

/** Signals without a payload: the store has something new, and the Run is to be cancelled. */
export const WAKE = 'wake';
export const CANCEL = 'cancel';

export interface SegmentInput {
  readonly threadId: string;
  readonly cancel: boolean;
}

export interface SegmentResult {
  readonly ended: boolean;
  /** The Thread needs a worker after this long even if nobody answers. */
  readonly dueInMs?: number | undefined;
}

export interface Activities {
  /** An ordinary Run, from wherever the Thread is to its next pause or its end. It is always safe to repeat. */
  runSegment(input: SegmentInput): Promise<SegmentResult>;
}
