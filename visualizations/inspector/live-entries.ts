import type { RunchartError } from '../../src/base/errors.ts';
import type { RunEvent } from '../../src/define/events.ts';
import { counted } from '../wording.ts';
import type { Follower } from './follower.ts';
import type { CallEntry, Entry, Happening } from './protocol.ts';
import { clipped, partsText, replyText, shown } from './text.ts';

type OwnEvent = Exclude<RunEvent, { type: 'subagent' }>;

const errorText = (error: RunchartError): string => clipped(`${error.code}: ${error.message}`);

/** Which call an event is about, and what it says of that call which the Thread does not keep. */
function aboutCall(event: OwnEvent): Pick<CallEntry, 'id' | 'phase' | 'extras'> | undefined {
  switch (event.type) {
    case 'call-start':
    case 'call-executing':
      return { id: event.id, phase: 'working' };
    case 'call-checked':
      return { id: event.id };
    case 'call-waiting':
      return { id: event.pending.id, phase: 'waiting' };
    case 'state':
      return event.state === 'awaitingSubagent' ? { id: event.callId as string, phase: 'waiting' } : undefined;
    case 'answer':
      return { id: event.answer.id };
    case 'call-progress': {
      const { message, done, total } = event.progress;
      const count = [done, total].filter((number) => number !== undefined).join(' of ');
      return { id: event.id, extras: { progress: clipped(`${count} ${message ?? ''}`.trim()) } };
    }
    case 'call-retry':
      return { id: event.id, phase: 'retrying', extras: { error: errorText(event.error) } };
    case 'call-end': {
      const { call, cutFrom } = event;
      const uncut = cutFrom === undefined || call.value === undefined ? undefined : shown(call.value);
      return { id: call.id, extras: { error: call.error ? errorText(call.error) : '', cutFrom, uncut } };
    }
    default:
      return undefined;
  }
}

function happeningOf(event: OwnEvent): Happening | undefined {
  switch (event.type) {
    case 'start':
      return { type: 'start', runId: event.runId, agent: event.agent };
    case 'transition':
      return { type: 'transition', id: event.transition.id, callId: event.callId };
    case 'prompt':
      return { type: 'prompt', text: partsText(event.content) };
    case 'request':
      return { type: 'request', step: event.step, attempt: event.attempt, model: event.model };
    case 'text-delta':
    case 'reasoning-delta':
      return { type: event.type, text: clipped(event.text) };
    case 'retry':
      return { type: 'retry', error: errorText(event.error) };
    case 'reply':
      return { type: 'reply', ...replyText(event.content), tokens: event.usage };
    case 'output-rejected':
      return { type: 'notice', text: clipped(`The output was rejected: ${event.message}`) };
    case 'compacted':
      return {
        type: 'notice',
        text: `History was compacted from about ${counted(event.tokensBefore, 'token')} to ${counted(event.tokensAfter, 'token')}.`,
      };
    case 'refused':
      return { type: 'notice', text: errorText(event.error) };
    case 'warning':
      return { type: 'notice', text: clipped(event.message) };
    case 'finish': {
      const { status, error, output, text } = event.result;
      const isNews = output !== undefined && output !== text;
      return { type: 'finish', status, error: error && errorText(error), output: isNews ? shown(output) : undefined };
    }
    default:
      return undefined;
  }
}

/** What the Thread has gained that no event tells of. It is looked for between steps, and when a Run comes to rest. */
function unannounced({ type }: OwnEvent, follower: Follower, under: string | undefined): Entry[] {
  if (type === 'finish' && under === undefined) return [...follower.calls(), ...follower.allNotes()];
  if (type === 'step-end' || type === 'paused' || type === 'finish')
    return [...follower.calls(), ...follower.notes(under)];
  return type === 'prompt' || type === 'request' ? follower.notes(under) : [];
}

/** An event as the log keeps it: bounded text that refers to nothing of the Run's. */
export function entriesOf(event: RunEvent, follower: Follower, under?: string): Entry[] {
  if (event.type === 'subagent') return entriesOf(event.event, follower, event.callId);
  const entries = unannounced(event, follower, under);
  const about = aboutCall(event);
  const call = about && follower.call(about.id, event.type === 'call-start');
  if (call && (call.facts || about.phase || about.extras))
    entries.push({
      type: 'call',
      id: call.id,
      under: call.under,
      facts: call.facts,
      phase: about.phase,
      extras: about.extras,
    });
  const happening = happeningOf(event);
  if (happening) entries.push(Object.assign(happening, { under }));
  const at = performance.timeOrigin + performance.now();
  return entries.map((entry) => Object.assign(entry, { at }));
}
