// Concurrent chats through chatHandler, beside the route that the AI SDK's docs show. Each cell is a fresh process.
import '../telemetry-off.js';
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import * as ai from 'ai';
import { memoryStore } from 'runchart';
import { chatHandler } from 'runchart/http';
import { settingsFor } from '../libraries/ai.js';
import { agentFor } from '../libraries/runchart.js';
import { cpuOf } from '../measure.js';
import { createScript } from '../script.js';
import { ROUNDS, sideBySide } from '../side-by-side.js';
import { figure, printTable, times, verdict } from '../table.js';

const TARGET = 2;
const API = 'http://127.0.0.1/api/chat';

/** `turns` is how many messages each chat sends, one after another. */
const WORKLOADS = [
  { title: '100 chats at once', chats: 100, turns: 1 },
  { title: '1,000 chats at once', chats: 1000, turns: 1 },
  { title: '10 chats at once, of 25 turns each', chats: 10, turns: 25 },
];

const ROUTES = {
  runchart: (script) =>
    chatHandler(agentFor(script, { store: memoryStore() }), { authorize: () => ({ owner: 'user' }) }),

  /** It is tuned with `zodSchema()`, and saves nothing: its history is what the browser sends. */
  ai(script) {
    const settings = settingsFor(script, ai.zodSchema);
    return async (request) => {
      const { messages } = await request.json();
      const result = ai.streamText({ ...settings, messages: await ai.convertToModelMessages(messages) });
      return result.toUIMessageStreamResponse();
    };
  },
};

/** The message that the AI SDK's own client makes of a response. It refuses any chunk that it does not know. */
async function readReply(text) {
  const transport = new ai.DefaultChatTransport({ api: API, fetch: async () => new Response(text) });
  const stream = await transport.sendMessages({ chatId: 'chat', messages: [], trigger: 'submit-message' });
  let reply;
  for await (const message of ai.readUIMessageStream({ stream, terminateOnError: true })) reply = message;
  return reply;
}

async function measureCell(library, { chats, turns }) {
  const script = createScript({ deltas: 50, stream: true });
  const route = ROUTES[library](script);
  let [ids, replies] = [0, 0];

  async function send(id, messages) {
    messages.push({ id: `message-${messages.length}`, role: 'user', parts: [{ type: 'text', text: script.prompt }] });
    const body = JSON.stringify({ id, messages, trigger: 'submit-message' });
    const text = await (await route(new Request(API, { method: 'POST', body }))).text();
    replies++;
    return text;
  }

  const reply = await readReply(await send('sample', []));
  script.checkOutput(reply.parts.at(-1).text);
  assert.equal(reply.parts.find(ai.isToolUIPart).output, 1);

  async function chat(length) {
    const [id, messages, texts] = [`chat-${ids++}`, [], []];
    for (let turn = 0; turn < length; turn++) {
      texts.push(await send(id, messages));
      messages.push({ ...reply, id: `reply-${turn + 1}` });
    }
    return texts;
  }
  const together = async (count, length) =>
    (await Promise.all(Array.from({ length: count }, () => chat(length)))).flat();

  await together(50, 3);
  script.wait = () => sleep(50);
  let texts;
  const cpu = await cpuOf(async () => {
    texts = await together(chats, turns);
  });

  for (const text of texts) {
    const deltas = [...text.matchAll(/"type":"text-delta".*"delta":"(.*?)"/g)];
    script.checkOutput(deltas.map(([, delta]) => delta).join(''));
  }
  assert.deepEqual([script.counts.requests, script.counts.executions], [2 * replies, replies]);
  return cpu;
}

function compare({ title }, index) {
  const [ours, theirs] = sideBySide(import.meta.filename, index);
  return [title, figure(ours), figure(theirs), times(theirs / ours), `${TARGET}×`, verdict(theirs / ours >= TARGET)];
}

const [library, workload] = process.argv.slice(2);
if (library) console.log(await measureCell(library, WORKLOADS[workload]));
else {
  printTable(['Workload', 'chatHandler', "The AI SDK's route", 'Ratio', 'Target', ''], WORKLOADS.map(compare));
  console.log(`CPU milliseconds in all, from Request to the end of the Response, without sockets; median of ${ROUNDS}.
A turn is one call and then 50 text deltas, from a model that takes 50 ms. chatHandler saves each Thread in memoryStore().`);
}
