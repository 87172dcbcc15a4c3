import type { TracerProvider } from '@opentelemetry/api';
import { optionalPeer } from '../../base/optional.ts';
import { checkOptions, is } from '../../base/options.ts';
import { type Plugin, plugin } from '../../define/plugin.ts';
import { isTraced, RunSpans, type Tracing } from './run-spans.ts';

export interface TracingOptions {
  /** Left out, the global provider is used. */
  readonly tracerProvider?: TracerProvider | undefined;
  /** Also record prompts, replies, arguments, results and the text of errors. They may hold personal data. */
  readonly captureContent?: boolean | undefined;
}

const SHAPE = { tracerProvider: is.object, captureContent: is.boolean };

/**
 * A plugin that emits OpenTelemetry spans for Runs, requests and calls, under the GenAI semantic conventions.
 *
 * @example
 * const agent = createAgent({ name: 'clerk', model, plugins: [tracing()] });
 */
export function tracing(options: TracingOptions = {}): Plugin<unknown, never> {
  checkOptions('invalid_definition', 'tracing()', options, SHAPE);
  const { tracerProvider, captureContent = false } = options;
  let loading: Promise<Tracing['api']> | undefined;

  return plugin<RunSpans | undefined>({
    id: 'runchart-tracing',
    async forRun({ runId, threadId, agent }) {
      if (isTraced(runId)) return undefined;
      loading ??= optionalPeer('@opentelemetry/api', 'tracing()', () => import('@opentelemetry/api'));
      const api = await loading;
      const tracer = (tracerProvider ?? api.trace).getTracer('runchart');
      return new RunSpans({ api, tracer, captureContent }, api.context.active(), {
        runId,
        threadId,
        agent: agent.name,
      });
    },
    onEvent: (event, spans) => spans?.take(event),
    around: (work, proceed, spans) => (spans ? spans.around(work, proceed) : proceed()),
    close: (spans) => spans?.end(),
  });
}
