import { canonical, copyJson, type JsonObject, toJsonText } from '../../base/json.ts';
import type { Tool } from '../../define/tool.ts';
import type { CallRecord } from '../../thread/format.ts';
import { type Place, recordAt } from '../../thread/thread.ts';
import type { LiveCall } from './live-call.ts';

/** The JSON of what `args` validate to, or `undefined` if they do not. */
export async function validatedJson(tool: Tool, args: JsonObject): Promise<JsonObject | undefined> {
  try {
    const result = await tool.validate(copyJson(args));
    return result.issues ? undefined : JSON.parse(toJsonText(result.value));
  } catch {
    return undefined;
  }
}

/** Original and edited, each as written and as validated: spelling out a default does not make a new call. */
async function formsOf(tool: Tool, place: Place): Promise<string[]> {
  const record = recordAt(place);
  const written = [place.transcript.partOf(record).input, ...(record.edit ? [record.edit] : [])];
  const validated = await Promise.all(written.map((args) => validatedJson(tool, args)));
  return [...written, ...validated].filter((args) => args !== undefined).map(canonical);
}

/** A record is never changed in place, and belongs to one Run. */
const knownForms = new WeakMap<CallRecord, string[]>();

/** By name too, because a sub-agent may have the same tool under another id. */
export const unknownCallsTo = ({ run, record }: LiveCall): Place[] =>
  run.thread
    .unknownPlaces()
    .filter((place) => recordAt(place).toolId === record.toolId || recordAt(place).tool === record.tool);

/** The earlier calls of this Thread that this one would repeat, and whose outcome is unknown. */
export async function repeatedBy(call: LiveCall, tool: Tool): Promise<CallRecord[]> {
  const own = new Set(await formsOf(tool, call));
  const earlier: CallRecord[] = [];
  for (const place of unknownCallsTo(call)) {
    const record = recordAt(place);
    const forms = knownForms.get(record) ?? (await formsOf(tool, place));
    knownForms.set(record, forms);
    if (forms.some((form) => own.has(form))) earlier.push(record);
  }
  return earlier;
}
