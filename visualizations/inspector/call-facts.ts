import { isSameJson } from '../../src/base/json.ts';
import type { CallView } from '../../src/thread/view.ts';
import type { CallFacts } from './protocol.ts';
import { shown, shownOutput } from './text.ts';

/** What the page shows of a call, whether its Run is live or its Thread is saved. */
export function factsOf(view: CallView): CallFacts {
  const { tool, toolId = '', written, edit, status, settled, pending, verdict, answers, tries, output } = view;
  return {
    tool,
    toolId,
    args: shown(written),
    edit: edit ? shown(edit) : null,
    status,
    settled,
    waitsFor: status === 'waiting' ? (pending?.kind ?? 'subagent') : null,
    verdict: verdict ?? null,
    answers,
    tries,
    output: output ? shownOutput(output) : null,
  };
}

/** The facts that a log lacks, if there are any. */
export function newsIn(facts: CallFacts, known: CallFacts | undefined): Partial<CallFacts> | undefined {
  if (!known) return facts;
  const news = Object.entries(facts).filter(([name, value]) => !isSameJson(value, known[name as keyof CallFacts]));
  return news.length > 0 ? Object.fromEntries(news) : undefined;
}

export const mayChange = ({ status, settled }: Pick<CallView, 'status' | 'settled'>): boolean =>
  status === 'unknown' ? !settled : ['queued', 'waiting', 'answered', 'started'].includes(status);
