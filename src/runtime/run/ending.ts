import type { Ending } from '../../../machines/domain.ts';
import { settle } from '../../base/awaitable.ts';
import { textPart } from '../../thread/messages.ts';
import { abandonCall } from '../../thread/step.ts';
import { stopTurn } from '../../thread/withdraw.ts';
import { reportAbandoned } from '../call/end.ts';
import type { LiveRun } from './live-run.ts';
import { closePlugins, tellPlugins } from './plugins.ts';
import { resultOf } from './result.ts';

export function announcePause(run: LiveRun): void {
  if (run.emit === undefined) return;
  const pending = run.thread.pending(run.transcript);
  // A refused answer takes the Run out of `paused` and back, which is no news.
  const key = `${run.thread.revision} ${pending.map(({ id }) => id)}`;
  if (pending.length > 0 && key !== run.announced) run.emit({ type: 'paused', pending });
  run.announced = key;
}

export function abort(run: LiveRun, ending: Ending): void {
  run.ending = ending;
  run.attempt?.abort();
  run.abortController?.abort();
}

function keepPartialText(run: LiveRun): void {
  const content = run.attempt?.generation.content ?? [];
  const text = content
    .map((item) => (item.type === 'text' ? item.text : ''))
    .join('')
    .toWellFormed();
  if (text.trim() === '') return;
  run.text = text;
  if (run.thread.size.fits(text)) run.transcript.addMessage({ role: 'assistant', content: [textPart(text)] });
}

const whyStopped = ({ status, failure }: Ending): string =>
  status === 'cancelled' ? 'the Run was cancelled' : `the Run failed${failure ? ` (${failure})` : ''}`;

function closeHistory(run: LiveRun, ending: Ending): void {
  const { thread, transcript } = run;
  if (ending.status === 'suspended' || ending.status === 'completed') return;
  keepPartialText(run);
  const open = transcript.openCalls().map((index) => ({ transcript, index }));
  for (const place of open) abandonCall(thread, place, whyStopped(ending));
  reportAbandoned(run, open);
  stopTurn(thread, transcript, whyStopped(ending), run.limits.stepResultBytes);
}

export function conclude(run: LiveRun, ending: Ending): void {
  const concluded = (error?: unknown): void => {
    if (ending.status === 'suspended' && error === undefined) announcePause(run);
    // The first failure is the one that explains the others.
    const isNews = error !== undefined && ending.status !== 'failed';
    run.actor.send(isNews ? { type: 'concluded', error } : { type: 'concluded', mustClose: run.needsClosing });
  };
  const work = (): Promise<unknown> | undefined => {
    if (!run.admitted) return run.opening?.catch(() => {});
    // While the first write is in flight, `untouched` is set but the write may yet succeed.
    if (run.untouched && ending.status === 'failed') return undefined;
    closeHistory(run, ending);
    return run.lease?.save(ending.status).then(() => {
      run.untouched = undefined;
    });
  };
  settle(work, () => concluded(), concluded);
}

export function close(run: LiveRun, ending: Ending): void {
  const result = resultOf(run, ending);
  run.result = result;
  const closed = (): void => run.actor.send({ type: 'concluded' });
  run.runClosers();
  const cleanups = Promise.all(run.cleanups ?? []);
  tellPlugins(run, { type: 'finish', result });
  settle(
    () => Promise.all([cleanups, closePlugins(run)]),
    closed,
    closed,
    () => run.actor.send({ type: 'slow' }),
  );
}
