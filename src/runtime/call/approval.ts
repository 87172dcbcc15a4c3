// An approval is for what the person saw. This file finds out whether a call is still that.
import { asJson, isObject, isSameJson, type Json, type JsonObject } from '../../base/json.ts';
import type { Limits } from '../../base/limits.ts';
import type { Tool } from '../../define/tool.ts';
import { expiryOf } from '../../thread/due.ts';
import type { ApprovalWait, Wait } from '../../thread/format.ts';
import { argsAt, partOf, recordAt } from '../../thread/thread.ts';
import type { LiveCall } from '../live/live.ts';
import type { Objection } from './repeats.ts';
import { validated } from './validate.ts';

/** The limit in force now counts too, whatever the saved state says. */
export const deadlineOf = (wait: Wait, { approvalTtlMs }: Limits): number =>
  wait.for === 'approval'
    ? Math.min(wait.expiresAt ?? Infinity, wait.since + approvalTtlMs)
    : 'shown' in wait
      ? expiryOf(wait)
      : Infinity;

interface Difference {
  readonly path: string;
  readonly was: Json | undefined;
  readonly now: Json | undefined;
}

function differences(was: Json | undefined, now: Json | undefined, path = ''): Difference[] {
  if (isSameJson(was, now)) return [];
  const isSameKind = Array.isArray(was)
    ? Array.isArray(now) && was.length === now.length
    : isObject(was) && isObject(now);
  if (!isSameKind) return [{ path, was, now }];
  const [a, b] = [was as JsonObject, now as JsonObject];
  const own = (object: JsonObject, key: string) => (Object.hasOwn(object, key) ? object[key] : undefined);
  return [...new Set([...Object.keys(a), ...Object.keys(b)])].flatMap((key) =>
    differences(own(a, key), own(b, key), path ? `${path}.${key}` : key),
  );
}

const brief = (value: Json | undefined): string => (JSON.stringify(value) ?? 'left out').slice(0, 200);

/** The arguments that the person was shown. */
export const seenArgs = (call: LiveCall, { shown }: ApprovalWait): JsonObject =>
  shown.args ?? partOf(call.transcript, recordAt(call)).input;

/**
 * Says how the validated arguments differ from those that were approved. A schema may make up a value, such as a random
 * id or the time, and asking again would never end: the call then runs on the value that was shown.
 */
export async function argumentChanges(call: LiveCall, tool: Tool, approval: ApprovalWait): Promise<string[]> {
  const [seen, edit] = [seenArgs(call, approval), approval.answer?.args];
  const fresh = asJson(call.args) as JsonObject;
  // An edit replaces all the arguments, so whatever it leaves out may be left out or stay as it was shown.
  const kept = (key: string): boolean => Object.hasOwn(fresh, key);
  const approved = edit ? { ...Object.fromEntries(Object.entries(seen).filter(([key]) => kept(key))), ...edit } : seen;
  let changed = differences(approved, fresh);
  if (changed.length === 0) return [];

  const madeUp = new Set(differences(fresh, (await validated(tool, argsAt(call)))?.json).map(({ path }) => path));
  changed = changed.filter(({ path }) => !madeUp.has(path));
  // The id of a second wait is sealed with what was shown, so even a state from the host can be believed about that.
  const pinned = !edit && (changed.length === 0 || approval.id !== undefined) && (await validated(tool, seen));
  if (pinned && isSameJson(pinned.json, seen)) {
    call.args = pinned.value;
    return [];
  }
  return changed
    .slice(0, 5)
    .map(({ path, was, now }) => `in its arguments, ${path || 'all'} was ${brief(was)} and is now ${brief(now)}`);
}

/** A Thread from before resources were shown has none to compare. */
export function resourceChanges({ shown }: ApprovalWait, resources: readonly string[]): string[] {
  if (shown.resources === undefined || isSameJson(shown.resources.toSorted(), resources.toSorted())) return [];
  return [`its resources were ${brief(shown.resources)} and are now ${brief(resources)}`];
}

export function objectionChanges({ shown }: ApprovalWait, objections: readonly Objection[]): string[] {
  const seen = new Set(shown.objections);
  const isNew = objections.some(({ key, reason }) => !seen.has(key) && (reason === undefined || !seen.has(reason)));
  return isNew ? ['there is a new reason to ask (a check whose wording varies should return a stable `code`)'] : [];
}
