// All that enters a workflow's history is on this page. Prompts, answers, metadata and results go through the store.

export const WORKFLOW = 'runchartThread';

/** A signal without a payload: the store has something new. */
export const WAKE = 'wake';

/** A worker that has sent no heartbeat for this long is taken for dead. It sends two in that time. */
export const HEARTBEAT_TIMEOUT_MS = 6000;

export interface SegmentInput {
  readonly threadId: string;
  /** The workflow has been cancelled, and so is its Thread. */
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
