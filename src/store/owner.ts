import { RunchartError } from '../base/errors.ts';

/** An `owner` of `undefined` is a caller with no owner, and is refused an owned Thread like any other stranger. */
export function checkOwner(
  thread: { readonly owner?: string | undefined },
  threadId: string,
  owner: string | undefined,
): void {
  if (thread.owner === undefined || thread.owner === owner) return;
  const problem = owner === undefined ? 'has an owner, and the caller has none' : 'belongs to another owner';
  throw new RunchartError('forbidden', `Thread '${threadId}' ${problem}. Pass its \`owner\`.`);
}

/** For what an operator may do to any Thread: only leaving the `owner` key out says that the caller is one. */
export function checkCaller(
  thread: { readonly owner?: string | undefined },
  threadId: string,
  caller: { readonly owner?: string | undefined },
): void {
  if ('owner' in caller) checkOwner(thread, threadId, caller.owner);
}
