// Goes far past one limit on the built package, and prints what came of it. It is run with a small heap.
import { capability, createAgent, memoryStore, tool, toolContent } from 'runchart';
import { chatHandler } from 'runchart/http';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const MIB = 1024 * 1024;
const input = z.looseObject({});
const toolNamed = (name, execute = () => 'done') => tool({ name, description: name, input, execute });

/** A value that is small in memory, because its parts are shared, and has `2 ** levels` leaves as JSON. */
const doubled = (levels, leaf) => Array.from({ length: levels }).reduce((inner) => [inner, inner], leaf);

function agentThat(calls, execute) {
  const model = functionModel(({ results }) =>
    results.length > 0
      ? JSON.stringify(results.at(-1).value)
          .replaceAll(/x{20,}/g, '…')
          .slice(-300)
      : { calls },
  );
  return createAgent({ model, capabilities: [capability({ id: 'app', tools: [toolNamed('work', execute)] })] });
}

const told = async (calls, execute) => (await agentThat(calls, execute).run('Go.')).outputOrThrow();
const work = (args) => ({ tool: 'work', args });

const CASES = {
  metadata: () => agentThat([]).run('Go.', { bindings: { metadata: { all: doubled(40, 'x') } } }),
  'argument size': () => told([work(`{"text":"${'x'.repeat(30 * MIB)}"}`)]),
  'argument depth': () => told([work(`{"deep":${'['.repeat(500_000)}${']'.repeat(500_000)}}`)]),
  calls: () => told(Array(100_000).fill(work())),
  tools() {
    const tools = Array.from({ length: 20_000 }, (_, index) => toolNamed(`tool${index}`));
    createAgent({ model: functionModel(() => ''), capabilities: [capability({ id: 'app', tools })] });
  },
  media: () =>
    told([work()], () => toolContent([{ type: 'file', mediaType: 'image/png', data: new Uint8Array(500 * MIB) }])),
  result: () => told([work()], () => 'x'.repeat(50 * MIB)),
  prompt: () => agentThat([]).run([{ type: 'file', mediaType: 'image/png', data: new Uint8Array(500 * MIB) }]),
  async state() {
    const { state } = await agentThat([]).run('Go.');
    return agentThat([]).run('Go.', { state: { ...state, messages: doubled(30, 'x'.repeat(1000)) } });
  },
  async body() {
    const handler = chatHandler(agentThat([]).with({ store: memoryStore() }), {
      authorize: () => ({ owner: 'owner' }),
    });
    const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(MIB).fill(32)) });
    const headers = { 'content-type': 'application/json' };
    const response = await handler(
      new Request('http://127.0.0.1/chat', { method: 'POST', headers, body, duplex: 'half' }),
    );
    return `${response.status} ${await response.text()}`;
  },
};

try {
  console.log(await CASES[process.argv[2]]());
} catch (error) {
  console.log(`${error.code}: ${error.message}`);
}
