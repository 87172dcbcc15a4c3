import { settle } from '../../base/awaitable.ts';
import { callHost, messageOf } from '../../base/errors.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Plugin, Work } from '../../define/plugin.ts';
import { depsOf, scopeOf } from '../live/context.ts';
import type { LiveRun } from './live-run.ts';

const ignore = (): void => {};

const complain = (run: LiveRun, plugin: Plugin, hook: string) => (error: unknown) =>
  run.warn(`${hook}() of plugin '${plugin.id}' threw: ${messageOf(error)}`);

function tell(run: LiveRun, plugin: Plugin, instance: unknown, event: RunEvent): void {
  // A listener that throws on every event must not be told of its own failures without end.
  const failed = event.type === 'warning' ? ignore : complain(run, plugin, 'onEvent');
  settle(() => plugin.onEvent?.(event, instance), ignore, failed);
}

export function tellPlugins(run: LiveRun, event: RunEvent): void {
  run.backlog?.push(event);
  if (run.instances)
    for (const [plugin, instance] of run.instances) if (plugin.onEvent) tell(run, plugin, instance, event);
}

const close = (run: LiveRun, plugin: Plugin, instance: unknown): Promise<unknown> =>
  (async () => plugin.close?.(instance))().catch(complain(run, plugin, 'close'));

export async function startPlugins(run: LiveRun): Promise<void> {
  run.instances = new Map();
  for (const plugin of run.blueprint.plugins) {
    if (run.ending) return;
    const instance = await callHost(`forRun() of plugin '${plugin.id}'`, () =>
      plugin.forRun(depsOf(run, scopeOf(plugin)), run.handle),
    );
    // The Run did not wait for a plugin that was still starting when it ended.
    if (run.ending) return void close(run, plugin, instance);
    for (const event of run.backlog ?? []) tell(run, plugin, instance, event);
    run.instances.set(plugin, instance);
  }
  run.backlog = undefined;
}

export async function closePlugins(run: LiveRun): Promise<void> {
  const { instances } = run;
  for (const [plugin, instance] of [...(instances ?? [])].reverse()) {
    instances?.delete(plugin);
    await close(run, plugin, instance);
  }
}

/** Starts work inside the `around` hooks of this Run's plugins and those above it. It starts exactly once. */
export function around(run: LiveRun, callId: string | undefined, start: () => void): void {
  let proceed = start;
  for (let above: LiveRun | undefined = run; above; above = above.parent?.run) {
    if (above.instances === undefined) continue;
    const { runId } = run;
    const work: Work = callId === undefined ? { type: 'request', runId } : { type: 'call', runId, id: callId };
    for (const [plugin, instance] of above.instances) {
      if (!plugin.around) continue;
      const inner = proceed;
      proceed = () => {
        let started = false;
        const once = (): void => {
          if (started) return;
          started = true;
          inner();
        };
        settle(() => plugin.around?.(work, once, instance), ignore, complain(run, plugin, 'around'));
        once();
      };
    }
  }
  proceed();
}
