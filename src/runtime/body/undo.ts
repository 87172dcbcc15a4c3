import type { Tool } from '../../define/tool.ts';
import { runOwn } from '../call/call-hooks.ts';
import { equip } from '../call/start.ts';
import { CallContext } from '../call/tool-context.ts';
import type { LiveCall } from '../live/live.ts';
import { runBody } from './body.ts';

/** An undo is a function that the body gave to a step, so only running the body again can find it. No check is asked. */
export function undo(call: LiveCall): void {
  const scope = call.link.beginScope();
  scope.run(
    () => equip(call),
    () => {
      const ctx = new CallContext(call, true);
      runBody(call, (steps) => runOwn(call, call.entry?.tool as Tool, Object.assign(ctx, steps), scope)).catch(
        () => {},
      );
    },
    (thrown) => {
      call.trouble = { code: 'steps_changed', text: 'Its steps could not be undone yet.', thrown };
      scope.report({ type: 'undone', outcome: 'unknown' });
    },
  );
}
