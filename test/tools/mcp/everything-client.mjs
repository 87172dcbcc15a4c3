// Starts the everything server in its HTTP mode, calls it, and prints what came of that. It needs a network of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { networkInterfaces } from 'node:os';
import { createInterface } from 'node:readline';
import { createAgent } from 'runchart';
import { mcp } from 'runchart/mcp';
import { functionModel } from 'runchart/testing';

if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('Run this under bwrap --unshare-net.');

const program = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');

async function start() {
  const child = spawn(process.execPath, [program, 'streamableHttp'], {
    env: { PORT: '3001' },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  for await (const line of createInterface(child.stderr)) if (line.includes('listening on port')) return child;
  throw new Error('The server did not start.');
}

const stop = (child) => child.kill('SIGKILL') && once(child, 'close');

const STEPS = [
  [
    { tool: 'e__echo', args: { message: 'Grüße' } },
    { tool: 'e__get-tiny-image', args: {} },
    { tool: 'e__get-structured-content', args: { location: 'Chicago' } },
    { tool: 'e__trigger-long-running-operation', args: { duration: 0.1, steps: 2 } },
  ],
  [{ tool: 'e__trigger-elicitation-request', args: {} }],
  [{ tool: 'e__echo', args: { message: 'after a restart' } }],
];

let server = await start();
const model = functionModel(async ({ step }) => {
  if (step === 2) server = await stop(server).then(start);
  return step < STEPS.length ? { calls: STEPS[step] } : 'done';
});
const everything = mcp({
  id: 'e',
  url: 'http://127.0.0.1:3001/mcp',
  onElicit: () => ({ action: 'accept', content: { name: 'from the host' } }),
});
const run = createAgent({ model, capabilities: [everything], permissions: { 'mcp/e/*': 'allow' } }).stream('go');
const progress = [];
for await (const event of run) if (event.type === 'call-progress') progress.push(event.progress.done);
const { status } = await run.result;
await stop(server);
console.log(JSON.stringify({ status, progress, seen: model.requests.at(-1)?.results.map(({ value }) => value) }));
