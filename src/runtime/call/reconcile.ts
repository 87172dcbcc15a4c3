import { messageOf } from '../../base/errors.ts';
import { copyPlain, isObject } from '../../base/json.ts';
import { recordAt } from '../../thread/thread.ts';
import type { LiveCall } from '../live/live.ts';
import { takeValue } from './fit-result.ts';
import { redact } from './redact.ts';
import { equip } from './start.ts';
import { CallContext } from './tool-context.ts';
import { nameOf } from './wording.ts';

export function awaitStop({ id, link, run }: LiveCall): void {
  const scope = link.beginScope();
  const stopped = (): void => scope.report({ type: 'stopped' });
  const stray = run.setup.world.strays.running(id);
  if (stray) stray.onStop = stopped;
  else stopped();
}

async function ask(call: LiveCall): Promise<{ happened: boolean; value?: unknown } | undefined> {
  await equip(call);
  const found: unknown = await call.entry?.tool.reconcile?.(copyPlain(call.args, false), new CallContext(call));
  if (found === undefined || (isObject(found) && typeof found.happened === 'boolean')) return found as never;
  throw new TypeError(
    `It gave ${messageOf(found)}, and not { happened: true, value }, { happened: false } or undefined.`,
  );
}

export function reconcile(call: LiveCall): void {
  const scope = call.link.beginScope();
  // A try that came back while it was waited for has said more than any lookup can.
  if (call.cameBack) {
    scope.report({ type: 'happened', oversized: takeValue(call, call.cameBack.value) });
    return;
  }
  scope.run(
    () => call.run.setup.world.consult(call, () => ask(call)),
    (found) => {
      if (found === undefined) scope.report({ type: 'cannot.tell' });
      else if (found.happened) scope.report({ type: 'happened', oversized: takeValue(call, found.value) });
      else {
        const { code = 'interrupted', thrown } = call.trouble ?? {};
        call.trouble = {
          code,
          text: 'It gave no answer, and a check has shown that it did not take effect.',
          thrown,
          isCleared: true,
        };
        scope.report({ type: 'did.not.happen' });
      }
    },
    (thrown) => {
      call.run.reporter.warn(
        redact(`${nameOf(recordAt(call))} could not be reconciled: ${messageOf(thrown)}`, call.credentials),
      );
      scope.report({ type: 'cannot.tell' });
    },
  );
}
