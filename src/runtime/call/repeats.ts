import { canonical, copyPlain } from '../../base/json.ts';
import type { Entry } from '../../define/catalog.ts';
import type { Tool } from '../../define/tool.ts';
import type { Repeated } from '../../thread/facts.ts';
import type { CallRecord, EndedCall, Likeness } from '../../thread/format.ts';
import { argsAt, type CallRef, partOf, recordAt, type Thread, type Transcript } from '../../thread/thread.ts';
import { keyOf } from '../../thread/view.ts';
import type { LiveCall } from '../live/live.ts';
import { resourcesFor } from './tool-context.ts';
import { validated } from './validate.ts';

/** Something that a person is asked about. `key` stays the same when the wording does not. */
export interface Objection {
  readonly key: string;
  readonly reason?: string | undefined;
}

/** Whether anything in a sub-agent, or below it, acted and ended in one of these ways. */
export function hasActed(thread: Thread, { calls }: Transcript, outcomes: readonly unknown[]): boolean {
  return calls.some((record) => {
    const { id, started, outcome, partial } = record as EndedCall;
    const below = thread.subagent(id);
    return below
      ? hasActed(thread, below, outcomes)
      : started && started.idempotency !== 'read-only' && (partial || outcomes.includes(outcome));
  });
}

/** The earlier calls to this call's tool that are in doubt. By name too, since a sub-agent may have it under another id. */
export function doubtsAbout(call: LiveCall): CallRef[] {
  const { thread } = call.run.workspace;
  if (thread.doubts === undefined) return [];
  const { id, toolId, tool } = recordAt(call);
  return [...thread.doubts.values()].filter((ref) => {
    const earlier = recordAt(ref);
    // A step that is in doubt leaves its call so.
    if (earlier.step || earlier.id === id) return false;
    const below = thread.subagent(earlier.id);
    return (
      (earlier.toolId === toolId || earlier.tool === tool) && (!below || hasActed(thread, below, ['ok', 'unknown']))
    );
  });
}

interface Identity {
  /** Its arguments, original and edited, each as written and as validated: spelling out a default makes no new call. */
  readonly forms: readonly string[];
  /** `undefined` if the tool has none, or can no longer make one of those arguments. */
  readonly effectKey: string | undefined;
  /** The validated arguments that it ran with, if they still validate. */
  readonly args?: unknown;
}

export function effectKeyOf(tool: Tool, args: unknown): string | undefined {
  const key = tool.effectKey?.(args);
  if (!tool.effectKey || typeof key === 'string') return key;
  throw new TypeError(`effectKey() of '${tool.name}' must return a string.`);
}

/** A record is never changed in place. */
const known = new WeakMap<CallRecord, Identity & { readonly tool: Tool }>();

async function identityOf(tool: Tool, ref: CallRef): Promise<Identity> {
  const record = recordAt(ref);
  const cached = known.get(record);
  if (cached?.tool === tool) return cached;
  const written = [...new Set([partOf(ref.transcript, record).input, argsAt(ref)])];
  const valid = await Promise.all(written.map((args) => validated(tool, args)));
  const forms = [...written, ...valid.flatMap((each) => each?.json ?? [])].map(canonical);
  const ranWith = valid.at(-1);
  const effectKey = await (async () => ranWith && effectKeyOf(tool, ranWith.value))().catch(() => undefined);
  const identity = { tool, forms, effectKey, args: ranWith?.value };
  known.set(record, identity);
  return identity;
}

const isEqual = (own: Identity, other: Identity): boolean => other.forms.some((form) => own.forms.includes(form));

/** `undefined` only if the two calls are known to be different actions. */
function likenessOf(
  own: Identity,
  resources: readonly string[],
  other: Identity,
  touched: readonly string[],
): Likeness | undefined {
  if (isEqual(own, other) || (own.effectKey !== undefined && own.effectKey === other.effectKey)) return 'same';
  if (own.effectKey !== undefined) return other.effectKey === undefined ? 'similar' : undefined;
  const mayOverlap = resources.length === 0 || touched.length === 0 || touched.some((each) => resources.includes(each));
  return mayOverlap ? 'similar' : undefined;
}

/** What an earlier call touched, under the names of then and of now: a deploy may have changed how they are written. */
async function touchedBy(call: LiveCall, { started }: CallRecord, { args }: Identity): Promise<readonly string[]> {
  if (!started?.resources?.length || args === undefined) return started?.resources ?? [];
  return [...started.resources, ...(await resourcesFor(call, copyPlain(args, true)).catch(() => []))];
}

function repeatReason(tool: Tool, earlier: EndedCall): string {
  if (earlier.unheard) {
    return `An earlier call to '${earlier.tool}' (${earlier.id}) did take effect. The model made this call before it knew, and it may be the same action.`;
  }
  if (tool.kind === 'subagent') {
    return `The sub-agent acted in an earlier call (${earlier.id}) that did not finish, and may now do the same again. Check what it did before you approve this one. A tool of its own that changes nothing says so with \`idempotency: 'read-only'\`.`;
  }
  if (earlier.partial && earlier.outcome !== 'unknown') {
    return `An earlier call to '${earlier.tool}' (${earlier.id}) did not finish, and some of its steps were not undone. This one would do them again. Check before you approve it.`;
  }
  const tellApart = tool.effectKey ? '' : ', and an `effectKey` tells one action from another';
  return `An earlier call to '${earlier.tool}' (${earlier.id}) may already have taken effect, and this may be the same action. Check before you approve this one. A tool that changes nothing says so with \`idempotency: 'read-only'\`${tellApart}.`;
}

export interface Repeats {
  readonly objections: readonly Objection[];
  /** The calls that the objections are about. */
  readonly repeated: Repeated;
  readonly inheritedKey: string | undefined;
}

/** Which of the calls in doubt this one may repeat. The model asking again is never permission to repeat an effect. */
export async function repeatsOf(
  call: LiveCall,
  { tool }: Entry,
  resources: readonly string[],
  doubts: CallRef[],
): Promise<Repeats> {
  const own = { forms: (await identityOf(tool, call)).forms, effectKey: effectKeyOf(tool, call.args) };
  const alike: [EndedCall, Likeness][] = [];
  let inheritedKey: string | undefined;
  for (const ref of doubts) {
    const [earlier, other] = [recordAt(ref) as EndedCall, await identityOf(tool, ref)];
    const isKeyed = tool.idempotency === 'key' && earlier.started?.idempotency === 'key';
    if ((isKeyed || earlier.cleared) && isEqual(own, other)) inheritedKey = keyOf(earlier);
    if (earlier.cleared) continue;
    const likeness = likenessOf(own, resources, other, await touchedBy(call, earlier, other));
    // Whoever approved a call for another order has not said that this very one may be made again.
    const isAcknowledged = earlier.acknowledged === 'same' || earlier.acknowledged === likeness;
    if (likeness && !isAcknowledged) alike.push([earlier, likeness]);
  }
  // The service will recognise the key, so what was sent under it cannot happen twice.
  const open = alike.filter(([earlier]) => tool.idempotency !== 'key' || keyOf(earlier) !== inheritedKey);
  const named = open.findLast(([, likeness]) => likeness === 'same') ?? open.at(-1);
  const objections = open.map(([earlier]) => ({
    key: `${earlier.unheard ? 'done' : 'repeat'} ${earlier.id}`,
    reason: earlier === named?.[0] ? repeatReason(tool, earlier) : undefined,
  }));
  return { objections, repeated: open.map(([{ id }, likeness]) => [id, likeness]), inheritedKey };
}

/** For each reply and tool: the first call with each form of arguments. Made once, so a step costs what its calls do. */
const firsts = new WeakMap<object, Map<Tool, Promise<Map<string, CallRecord>>>>();

/** A key that cannot be made denies its own call, and none of the others. */
function keyForms(tool: Tool, args: unknown): string[] {
  try {
    return tool.effectKey ? [`key ${effectKeyOf(tool, args)}`] : [];
  } catch {
    return [];
  }
}

async function firstsOf(tool: Tool, transcript: Transcript): Promise<Map<string, CallRecord>> {
  const byForm = new Map<string, CallRecord>();
  const calls = transcript.calls.slice(transcript.openFrom).filter((record) => record.tool === tool.name);
  for (const record of calls.length > 1 ? calls : []) {
    const { input } = partOf(transcript, record);
    const valid = await validated(tool, input);
    for (const form of valid ? [canonical(input), canonical(valid.json), ...keyForms(tool, valid.value)] : [])
      if (!byForm.has(form)) byForm.set(form, record);
  }
  return byForm;
}

/** A policy sees one call at a time, so the same call twice in one reply would get round any threshold. */
export async function twinOf(call: LiveCall, { tool }: Entry): Promise<Objection | undefined> {
  const { transcript } = call;
  if (call.index === transcript.openFrom) return undefined;
  const reply = transcript.messages[recordAt(call).message] as object;
  const byTool = firsts.get(reply) ?? new Map();
  if (!byTool.has(tool)) firsts.set(reply, byTool.set(tool, firstsOf(tool, transcript)));
  const byForm: Map<string, CallRecord> = await byTool.get(tool);
  const forms = byForm.size > 0 ? [...(await identityOf(tool, call)).forms, ...keyForms(tool, call.args)] : [];
  const first = forms.map((form) => byForm.get(form)).find((other) => other && other.part < recordAt(call).part);
  return (
    first && {
      key: `twin ${first.id}`,
      reason: `The same reply has an equal call to '${tool.name}' (${first.id}), so this would do the same thing twice. Approve it if that is meant. A tool that changes nothing says so with \`idempotency: 'read-only'\`.`,
    }
  );
}
