// A Run with and without `tracing()`, on the real SDK with an in-memory exporter.
import assert from 'node:assert/strict';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { tracing } from 'runchart/otel';
import { setUp } from '../libraries/runchart.js';
import { cpuOf, median } from '../measure.js';
import { createScript } from '../script.js';
import { figure, printTable, times } from '../table.js';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
// The Runs without the plugin get the context manager too, as they would in a program that traces anything else.
provider.register();

/** Each takes a scale of 1 or 10. */
const WORKLOADS = {
  '20 steps': (scale) => ({ steps: 20 * scale }),
  '100 parallel calls': (scale) => ({ calls: 100 * scale }),
  '1,000 text deltas': (scale) => ({ deltas: 1000 * scale, stream: true }),
};

const SETTINGS = [undefined, {}, { captureContent: true }];

/** CPU milliseconds for one Run under each of the settings, which take turns. */
async function costsOf(workload, runs) {
  const { steps = 1, calls = 1 } = workload;
  const script = createScript(workload);
  const cells = SETTINGS.map((options) => ({
    run: setUp(script, { plugins: options && [tracing(options)] }),
    spans: options ? 1 + (steps + 1) + steps * calls : 0,
    samples: [],
  }));
  for (let round = 0; round < 12; round++) {
    for (const { run, spans, samples } of cells) {
      const cpu = await cpuOf(async () => {
        for (let count = 0; count < runs; count++) {
          script.checkOutput(await run());
          await provider.forceFlush();
          assert.equal(exporter.getFinishedSpans().length, spans);
          exporter.reset();
        }
      });
      samples.push(cpu / runs);
    }
  }
  return cells.map(({ samples }) => median(samples.slice(3)));
}

await costsOf({ steps: 20, calls: 5 }, 10);
const rows = [];
for (const [name, at] of Object.entries(WORKLOADS)) {
  const [usual, large] = [await costsOf(at(1), 20), await costsOf(at(10), 2)];
  rows.push([name, ...usual.map(figure), ...large.map(figure), times(large[1] / usual[1])]);
}
const columns = ['Traced', 'With content'];
printTable(['Run', 'CPU ms', ...columns, 'Ten times the size', ...columns, 'Growth, traced'], rows);
