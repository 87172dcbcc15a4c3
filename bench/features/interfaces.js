// What each way into runchart costs at a usual size, and at ten times that.
import assert from 'node:assert/strict';
import * as ai from 'ai';
import { capability, createAgent, fromAgent, memoryStore, tool } from 'runchart';
import { fromAiTools, stateFromMessages } from 'runchart/ai-sdk';
import { agUiHandler, chatHandler } from 'runchart/http';
import { sqliteStore } from 'runchart/sqlite';
import { explore, functionModel, scenarioFrom } from 'runchart/testing';
import { createActor, toPromise } from 'xstate';
import { z } from 'zod';
import { agentFor } from '../libraries/runchart.js';
import { growth } from '../measure.js';
import { createScript } from '../script.js';
import { specModel } from '../spec-model.js';
import { figure, printTable, times } from '../table.js';

let ids = 0;

function invoked(steps) {
  const script = createScript({ steps, stream: true });
  const logic = fromAgent(agentFor(script));
  return async () => {
    const actor = createActor(logic, { input: { prompt: script.prompt } }).start();
    script.checkOutput((await toPromise(actor)).output);
  };
}

function adopted(steps) {
  const script = createScript({ steps });
  const [{ name, description, input, execute }] = script.tools;
  const tools = fromAiTools({ [name]: ai.tool({ description, inputSchema: input, execute }) });
  const limits = { requests: script.maxRequests };
  const agent = createAgent({ model: specModel(script), capabilities: [capability({ id: 'sdk', tools })], limits });
  return async () => script.checkOutput((await agent.run(script.prompt)).output);
}

function converted(turns) {
  const messages = Array.from({ length: turns }, (_, index) => {
    const call = { toolCallId: `call_${index}`, toolName: 'look' };
    return [
      { role: 'user', content: 'Look.' },
      { role: 'assistant', content: [{ type: 'tool-call', ...call, input: { index } }] },
      { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'json', value: index } }] },
      { role: 'assistant', content: 'Done.' },
    ];
  }).flat();
  return () => assert.equal(stateFromMessages(messages).calls.length, turns);
}

const served = (handlerOf, bodyOf) => (steps) => {
  const script = createScript({ steps, stream: true });
  const handler = handlerOf(agentFor(script, { store: memoryStore() }), { authorize: () => ({ owner: 'user' }) });
  return async () => {
    const body = JSON.stringify(bodyOf(`chat-${ids++}`, script.prompt));
    const response = await handler(new Request('http://127.0.0.1/api', { method: 'POST', body }));
    assert.ok((await response.text()).includes(script.expected));
  };
};
const chatBody = (id, text) => ({
  id,
  trigger: 'submit-message',
  messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text }] }],
});
const agUiBody = (threadId, content) => ({
  threadId,
  runId: 'r',
  messages: [{ id: 'm', role: 'user', content }],
  tools: [],
  context: [],
});

/** Each wait drops the body, and each signal runs it again from the top. */
function signalled(count) {
  const execute = async (_, ctx) => {
    for (let index = 0; index < count; index++) await ctx.waitFor(`event ${index}`);
  };
  const order = tool({ name: 'order', description: 'Orders.', input: z.object({}), idempotency: 'steps', execute });
  const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'order' }] } : 'Done.'));
  const agent = createAgent({
    model,
    store: memoryStore(),
    capabilities: [capability({ id: 'shop', tools: [order] })],
  });
  return async () => {
    let { threadId, pending, status } = await agent.run('Order.');
    while (status === 'suspended') {
      await agent.signal(threadId, pending[0].name, null);
      ({ pending, status } = await agent.run({ answers: [] }, { threadId }));
    }
    assert.equal(status, 'completed');
  };
}

const pruned = (count) => async () => {
  const store = sqliteStore(':memory:');
  const agent = createAgent({ model: functionModel(() => 'Done.'), store });
  for (let index = 0; index < count; index++) await agent.run('Hi.');
  assert.equal(await store.prune({ before: Date.now() + 1000 }), count);
  await store.close();
};

async function replayed(steps) {
  const script = createScript({ steps });
  const agent = agentFor(script);
  const scenario = { ...scenarioFrom((await agent.run(script.prompt)).state), faults: [] };
  return async () => assert.deepEqual((await explore(agent, scenario, { maxDepth: 1000 })).failures, []);
}

const rows = [];
for (const [title, size, make] of [
  ['`fromAgent`, steps of a Run', 20, invoked],
  ['`fromAiTools`, steps of a Run', 20, adopted],
  ['`stateFromMessages`, turns', 100, converted],
  ['`chatHandler`, steps of a reply', 20, served(chatHandler, chatBody)],
  ['`agUiHandler`, steps of a reply', 20, served(agUiHandler, agUiBody)],
  ['`agent.signal`, waits of one call, each with its resume', 5, signalled],
  ['`store.prune` on SQLite, Threads, with making them', 100, pruned],
  ['`scenarioFrom`, recorded steps, explored with no fault', 5, replayed],
]) {
  const [small, large] = await growth(size, make);
  rows.push([title, String(size), figure(small), figure(large), times(large / small)]);
}
printTable(['Interface, and what is counted', 'Size', 'CPU ms', 'At ten times', 'Growth'], rows);
