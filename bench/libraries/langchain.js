import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage, AIMessageChunk } from '@langchain/core/messages';
import { ChatGenerationChunk } from '@langchain/core/outputs';
import { Command, MemorySaver } from '@langchain/langgraph';
import { createAgent, humanInTheLoopMiddleware, tool } from 'langchain';

// Left in the background, the callbacks that carry streamed text can still be queued when so fast a model has finished.
process.env.LANGCHAIN_CALLBACKS_BACKGROUND = 'false';

const USAGE = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };

const lastResult = (messages) => (messages.at(-1).type === 'tool' ? messages.at(-1).content : undefined);

const chunkOf = (fields) => new ChatGenerationChunk({ text: fields.content, message: new AIMessageChunk(fields) });

function modelFor(script) {
  class ScriptedModel extends BaseChatModel {
    _llmType() {
      return 'scripted';
    }

    bindTools() {
      return this;
    }

    async _generate(messages) {
      const { calls = [], deltas = [] } = await script.reply(lastResult(messages));
      const text = deltas.join('');
      const toolCalls = calls.map(({ id, name, json }) => ({ type: 'tool_call', id, name, args: JSON.parse(json) }));
      const message = new AIMessage({ content: text, tool_calls: toolCalls, usage_metadata: USAGE });
      return { generations: [{ text, message }] };
    }

    async *_streamResponseChunks(messages, _options, runManager) {
      const { calls = [], deltas = [] } = await script.reply(lastResult(messages));
      for (const content of deltas) {
        const chunk = chunkOf({ content });
        yield chunk;
        await runManager?.handleLLMNewToken(content, undefined, undefined, undefined, undefined, { chunk });
      }
      const callChunks = calls.map(({ id, name, json }, index) => ({
        type: 'tool_call_chunk',
        id,
        name,
        args: json,
        index,
      }));
      yield chunkOf({ content: '', tool_call_chunks: callChunks, usage_metadata: USAGE });
    }
  }
  return new ScriptedModel({});
}

/** With a `saver`, each Run is on a new thread, and each of its steps is saved before the next one starts. */
export function setUp(script, saver) {
  const checkpointer = saver ?? (script.approval ? new MemorySaver() : undefined);
  const agent = createAgent({
    model: modelFor(script),
    systemPrompt: script.instructions,
    tools: script.tools.map(({ name, description, input, execute }) =>
      tool(execute, { name, description, schema: input }),
    ),
    middleware: script.approval ? [humanInTheLoopMiddleware({ interruptOn: { increment: true } })] : [],
    checkpointer,
  });
  const input = () => ({ messages: [{ role: 'user', content: script.prompt }] });
  const config = { recursionLimit: 3 * script.maxRequests };
  const textOf = ({ messages }) => messages.at(-1).content;
  let threads = 0;

  async function stream() {
    let text = '';
    for await (const [message] of await agent.stream(input(), { ...config, streamMode: 'messages' })) {
      if (message.type === 'ai') text = script.append(text, message.content);
    }
    return text;
  }

  /** The checkpointer does the JSON round trip. */
  async function approve() {
    const id = `thread-${threads++}`;
    const onThread = { ...config, configurable: { thread_id: id } };
    const paused = await agent.invoke(input(), onThread);
    script.counts.pauses += paused.__interrupt__.length;
    const resumed = await agent.invoke(new Command({ resume: { decisions: [{ type: 'approve' }] } }), onThread);
    await checkpointer.deleteThread(id);
    return textOf(resumed);
  }

  async function durable() {
    const configurable = { thread_id: `thread-${threads++}` };
    return textOf(await agent.invoke(input(), { ...config, configurable, durability: 'sync' }));
  }

  if (saver) return durable;
  if (script.approval) return approve;
  return script.stream ? stream : async () => textOf(await agent.invoke(input(), config));
}
