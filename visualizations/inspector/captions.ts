import type { JournalEntry } from '../../src/thread/facts.ts';
import { ANSWERED, counted } from '../wording.ts';
import type { History } from './history.ts';

const WAITS = {
  approval: 'for approval',
  client: 'for an answer',
  subagent: 'for its sub-agent',
  step: 'for a step',
  event: 'for its signal',
  timer: 'for its time',
};
const DECISIONS = { allow: 'is allowed', ask: 'has to ask', deny: 'is denied' };

/** One entry of a journal in a few words. */
export function captionOf(history: History, entry: JournalEntry): string {
  const tool = ('id' in entry && history.calls.get(entry.id ?? '')?.name) || 'A call';
  switch (entry.type) {
    case 'created':
      return 'The Thread begins';
    case 'imported':
      return 'The journal begins, from a saved state';
    case 'owned':
      return `The Thread belongs to ${entry.owner}`;
    case 'run-start':
      return `A Run of ${entry.agent} starts`;
    case 'resumed':
      return 'The Thread is taken up';
    case 'run-end':
      return `The Run ends ${entry.status}`;
    case 'prompt':
      return 'A prompt arrives';
    case 'note':
      return 'runchart writes a note for the model';
    case 'request-start':
      return entry.attempt > 1 ? `Try ${entry.attempt} of the request starts` : 'A request starts';
    case 'request':
      return `${entry.model} ${entry.failed ? 'fails' : 'answers'}`;
    case 'reply':
      return `The reply is kept${entry.calls.length > 0 ? `, with ${counted(entry.calls.length, 'call')}` : ''}`;
    case 'step-start':
      return 'The calls are dispatched';
    case 'step-end':
      return 'The results go into history';
    case 'output':
      return `The output is ${entry.verdict}`;
    case 'turn-stopped':
      return 'The turn stops early';
    case 'compacted':
      return 'History is compacted';
    case 'shed':
      return 'The state sheds what is no longer sent';
    case 'withheld':
      return `Later requests leave out some ${entry.withheld.what}`;
    case 'state':
      return `${entry.namespace.id} saves its state`;
    case 'check':
      return `${tool} ${DECISIONS[entry.verdict.decision]}`;
    case 'wait':
      return `${tool} waits ${WAITS[entry.wait.for]}`;
    case 'signal':
      return `The signal ${entry.signal.name} comes`;
    case 'remember':
      return 'An approval is remembered';
    case 'cancel':
      return 'The Thread is cancelled';
    case 'step':
      return `${tool} comes to ${history.calls.get(entry.stepId)?.name}`;
    case 'reopened':
      return `${tool} is reopened`;
    case 'vote':
    case 'answer':
      return `${tool} is ${ANSWERED[entry.answer.type].toLowerCase()}${entry.answer.by ? ` by ${entry.answer.by}` : ''}`;
    case 'wait-end':
      return `${tool} goes on`;
    case 'intent':
      return entry.intent.tries > 1 ? `Try ${entry.intent.tries} of ${tool} starts` : `${tool} starts`;
    case 'backoff':
      return `A try of ${tool} fails with ${entry.code}`;
    case 'subagent':
      return `${tool} starts its sub-agent`;
    case 'result':
      return `${tool} ends ${entry.outcome}`;
    case 'settled':
      return `${tool} is settled`;
  }
}
