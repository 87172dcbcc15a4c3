/**
 * The workloads. `script` says what the model does (see script.js), `target` is the least ratio to the fastest peer
 * that runchart aims for, and `runs` is how many Runs every library makes to warm up, and then again to be measured.
 */
export const ROWS = [
  { id: 'one-call', title: 'One call, then text', script: {}, runs: 1500, target: 4 },
  { id: 'one-call-s', title: 'One call, then text, streaming', script: { stream: true }, runs: 500, target: 6 },
  { id: 'steps-20', title: '20 steps', script: { steps: 20 }, runs: 200, target: 4 },
  { id: 'steps-20-s', title: '20 steps, streaming', script: { steps: 20, stream: true }, runs: 60, target: 10 },
  { id: 'steps-200', title: '200 steps', script: { steps: 200 }, runs: 15, target: 6 },
  { id: 'steps-200-s', title: '200 steps, streaming', script: { steps: 200, stream: true }, runs: 6, target: 10 },
  { id: 'calls-32', title: '32 parallel calls', script: { calls: 32 }, runs: 400, target: 1.2 },
  { id: 'calls-1000', title: '1,000 parallel calls', script: { calls: 1000 }, runs: 15, target: 1.2 },
  {
    id: 'calls-32-s',
    title: '32 parallel calls, streaming',
    script: { calls: 32, stream: true },
    runs: 150,
    target: 4,
  },
  {
    id: 'calls-1000-s',
    title: '1,000 parallel calls, streaming',
    script: { calls: 1000, stream: true },
    runs: 6,
    target: 4,
  },
  { id: 'tools-200', title: '200 tools declared', script: { tools: 200 }, runs: 500, target: 15 },
  {
    id: 'deltas',
    title: '10,000 text deltas, streaming',
    script: { steps: 0, deltas: 10_000, stream: true },
    runs: 30,
    target: 2.5,
  },
  { id: 'approve', title: 'Pause, JSON round trip, approve', script: { approval: true }, runs: 1000, target: 2 },
  {
    id: 'in-flight',
    title: '2,000 Runs in flight, 50 ms model, streaming (in all)',
    measure: 'inFlight',
    script: { stream: true },
    runs: 2000,
    target: 2.5,
  },
  { id: 'heap', title: 'Heap per Run in flight (KiB)', measure: 'heap', script: {}, runs: 300, target: 2 },
  { id: 'cold-start', title: 'Cold start to first result', measure: 'coldStart', script: {}, target: 1.6 },
];

/** For the geometric mean of the ratios, without and with the tuned `ai` among the peers. */
export const MEAN_TARGET = 4;
export const TUNED_MEAN_TARGET = 2.5;

/** By id, the name that the table shows. Each has a module of that id in libraries/. */
export const LIBRARIES = {
  runchart: 'runchart',
  ai: 'ai',
  'ai-tuned': 'ai, tuned',
  'openai-agents': 'OpenAI Agents',
  langchain: 'LangChain',
  mastra: 'Mastra',
};
