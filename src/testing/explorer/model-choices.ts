import { setImmediate } from 'node:timers/promises';
import type { LiveRun } from '../../runtime/live/live.ts';
import type { Reply } from '../function-model.ts';
import type { Choice } from './choice.ts';
import type { Lane } from './lane.ts';
import { callName, describeReply } from './names.ts';
import type { HeldRequest } from './stage.ts';

export const modelName = (run: LiveRun): string => (run.parent ? `the model of ${callName(run.parent)}` : 'the model');

const refusal = (statusCode: number, message = `HTTP ${statusCode}`): Error =>
  Object.assign(new Error(message), { statusCode });
const CUT = Object.assign(new Error('The connection was reset.'), { code: 'ECONNRESET' });

/** Whether the reply's first call may start before the reply has finished. */
function beginsWithRead({ workspace }: LiveRun, reply: Reply): boolean {
  const tool = typeof reply === 'object' ? reply.calls?.[0]?.tool : undefined;
  const entry = tool === undefined ? undefined : workspace.bound.catalog.entries.get(tool);
  return entry?.tool.kind === 'function' && !entry.traits.acts && !entry.traits.exclusive;
}

function replyChoices({ script }: Lane, request: HeldRequest, reply: Reply): Choice[] {
  const { run, isStream } = request;
  const label = `${modelName(run)} ${describeReply(reply)}`;
  const say = (isWhole: boolean): void => {
    script.noteReply(run, reply);
    request.say(reply, isWhole);
  };
  const choices: Choice[] = [{ label, take: () => say(true) }];
  if (!isStream) return choices;
  const slowly = async (): Promise<void> => {
    say(false);
    await setImmediate(); // Early reads are offered a turn of the event loop after their arguments.
  };
  if (beginsWithRead(run, reply)) return [...choices, { label: `${label}, and is slow to finish`, take: slowly }];
  const cut = (): Promise<void> => slowly().then(() => request.end(CUT));
  return [...choices, { label: `${label}, and its stream is cut`, fault: 'cut-stream', take: cut }];
}

export function modelChoices(lane: Lane, request: HeldRequest): Choice[] {
  const { run, settings, purpose, streamed } = request;
  const who = modelName(run);
  if (streamed !== undefined) {
    return [
      { label: `${who} finishes`, take: () => request.end() },
      { label: `the stream of ${who} is cut`, fault: 'cut-stream', take: () => request.end(CUT) },
    ];
  }
  const fail = (how: string, statusCode: number, message?: string): Choice => ({
    label: `${who} ${how}`,
    fault: 'model-error',
    take: () => request.end(refusal(statusCode, message)),
  });
  const failures = [fail('is overloaded', 529), fail('fails for good', 401)];
  if (purpose !== undefined)
    return [{ label: `${who} writes the ${purpose}`, take: () => request.say('Done.', true) }, ...failures];
  const { messages, compaction } = run.workspace.transcript;
  if (run.setup.blueprint.config.context !== false && messages.length > 1 && !compaction)
    failures.push(fail('finds the history too long', 400, 'prompt is too long'));
  return [...lane.script.replies(run, settings).flatMap((reply) => replyChoices(lane, request, reply)), ...failures];
}
