import type { Answer } from '../../machines/domain.ts';
import type { RunchartError } from '../../src/base/errors.ts';
import type { RunEvent } from '../../src/define/events.ts';
import type { Entry, Happening } from './protocol.ts';
import { clipped, partsText, replyText, shown, shownOutput } from './text.ts';

const errorText = (error: RunchartError): string => clipped(`${error.code}: ${error.message}`);

function answered(answer: Answer): Happening {
  const { type, id, by } = answer;
  const reason = answer.type === 'deny' ? answer.reason : answer.type === 'reject' ? answer.message : undefined;
  const edit = answer.type === 'approve' && answer.args !== undefined ? shown(answer.args) : undefined;
  return { type: 'answer', id, answer: { type, by, reason: reason && clipped(reason) }, edit };
}

function happeningOf(event: Exclude<RunEvent, { type: 'subagent' }>): Happening | undefined {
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
    case 'call-start': {
      const { id, tool, toolId, args } = event;
      return { type: 'call', id, phase: 'working', facts: { tool, toolId, args: shown(args) } };
    }
    case 'call-checked':
      return { type: 'call-checked', id: event.id, verdict: event.verdict };
    case 'call-waiting':
      return { type: 'call', id: event.pending.id, phase: 'waiting', facts: { waitsFor: event.pending.kind } };
    case 'call-executing':
      return { type: 'call', id: event.id, phase: 'working', facts: { tries: event.attempt } };
    case 'call-progress': {
      const { message, done, total } = event.progress;
      const count = [done, total].filter((number) => number !== undefined).join(' of ');
      return { type: 'call', id: event.id, facts: { progress: clipped(`${count} ${message ?? ''}`.trim()) } };
    }
    case 'call-retry':
      return { type: 'call', id: event.id, phase: 'retrying', facts: { error: errorText(event.error) } };
    case 'call-end': {
      const { call, output, cutFrom } = event;
      const result = call.value === undefined ? undefined : shown(call.value);
      const given = cutFrom === undefined ? undefined : shownOutput(output);
      const error = call.error ? errorText(call.error) : '';
      return { type: 'call', id: call.id, facts: { outcome: call.outcome, result, error, cutFrom, given } };
    }
    case 'answer':
      return answered(event.answer);
    case 'output-rejected':
      return { type: 'note', text: clipped(`The output was rejected: ${event.message}`) };
    case 'refused':
      return { type: 'note', text: errorText(event.error) };
    case 'warning':
      return { type: 'note', text: clipped(event.message) };
    case 'finish': {
      const { status, error, output, text } = event.result;
      const isNews = output !== undefined && output !== text;
      return { type: 'finish', status, error: error && errorText(error), output: isNews ? shown(output) : undefined };
    }
    default:
      return undefined;
  }
}

/** An event as the log keeps it: bounded text that refers to nothing of the Run's. */
export function entryOf(event: RunEvent, under?: string): Entry | undefined {
  if (event.type === 'subagent') return entryOf(event.event, event.callId);
  const happening = happeningOf(event);
  return happening && Object.assign(happening, { at: performance.timeOrigin + performance.now(), under });
}
