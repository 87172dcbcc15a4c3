import type { ThreadState } from '../thread/format.ts';
import { Thread } from '../thread/thread.ts';

/**
 * A `state` that has a Run on a store refused with `conflict` if another Run or a cancel has come since this Thread was
 * read. Only its revision is used. It is otherwise empty, so it cannot bring a deleted Thread back.
 */
export const unchangedSince = ({ id, revision }: Thread): ThreadState => ({ ...new Thread(id).export(), revision });
