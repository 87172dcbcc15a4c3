import type { Awaitable } from '../base/awaitable.ts';
import { checkOptions, is } from '../base/options.ts';
import { type Capability, isId } from './capability.ts';
import type { Deps } from './context.ts';
import type { RunEvent } from './events.ts';
import type { Run } from './run.ts';
import type { Signature, SignaturesIn, Signed } from './signature.ts';

/** A model request or a try of a tool, about to start. `runId` is a sub-agent's when the work is its own. */
export type Work =
  | { readonly type: 'request'; readonly runId: string }
  | { readonly type: 'call'; readonly runId: string; readonly id: string };

export interface PluginConfig<Instance, Capabilities extends readonly Capability[] = readonly Capability[]> {
  readonly id: string;
  /** Makes this Run's instance, once. Plugins start in order, so one may require those before it. */
  forRun(deps: Deps, run: Run<unknown>): Awaitable<Instance>;
  /** Sees every event of the Run from its start. What it throws becomes a warning. */
  onEvent?(event: RunEvent, instance: Instance): unknown;
  /** Runs once, however the Run ends. Plugins close in reverse order. */
  close?(instance: Instance): unknown;
  /** Capabilities that come with the plugin. Their tools reach the instance by `ctx.deps.plugins.require(self)`. */
  capabilities?(self: Plugin<Instance>): Capabilities;
  /** Runs work inside an async context, such as a span's. It must call `proceed` synchronously. */
  around?(work: Work, proceed: () => void, instance: Instance): void;
  /** Ask for `transition` events, which cost a little and so are off by default. */
  readonly transitions?: boolean;
}

export interface Plugin<Instance = unknown, Tools extends Signature = Signature>
  extends PluginConfig<Instance>,
    Signed<Tools> {
  readonly kind: 'plugin';
}

const SHAPE = {
  id: isId,
  forRun: is.function,
  onEvent: is.function,
  close: is.function,
  capabilities: is.function,
  around: is.function,
  transitions: is.boolean,
};

/**
 * A service with a lifetime of one Run.
 *
 * @example
 * const database = plugin({ id: 'database', forRun: () => pool.connect(), close: (client) => client.release() });
 * // A tool then gets this Run's client from ctx.deps.plugins.require(database).
 * const agent = createAgent({ model, plugins: [database] });
 */
export function plugin<Instance, const Capabilities extends readonly Capability[] = readonly Capability[]>(
  config: PluginConfig<Instance, Capabilities> & { capabilities: unknown },
): Plugin<Instance, SignaturesIn<Capabilities>>;
export function plugin<Instance>(config: PluginConfig<Instance>): Plugin<Instance, never>;
export function plugin(config: PluginConfig<unknown>): Plugin {
  checkOptions('invalid_definition', `plugin('${config?.id}')`, config, SHAPE, ['id', 'forRun']);
  return Object.freeze({ ...config, kind: 'plugin' });
}
