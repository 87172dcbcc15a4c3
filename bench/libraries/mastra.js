import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { specModel } from '../spec-model.js';

export async function setUp(script) {
  const entryOf = ({ name, description, input, execute }) => [
    name,
    createTool({ id: name, description, inputSchema: input, execute, requireApproval: script.approval }),
  ];
  const agent = new Agent({
    id: 'counter',
    name: 'counter',
    instructions: script.instructions,
    model: specModel(script),
    tools: Object.fromEntries(script.tools.map(entryOf)),
  });
  const options = { maxSteps: script.maxRequests };

  async function stream() {
    let text = '';
    for await (const delta of (await agent.stream(script.prompt, options)).textStream)
      text = script.append(text, delta);
    return text;
  }

  if (!script.approval) return script.stream ? stream : async () => (await agent.generate(script.prompt, options)).text;

  // A pause needs storage, whose snapshot stands for the JSON round trip. The other rows do not load it.
  const { Mastra } = await import('@mastra/core/mastra');
  const { InMemoryStore } = await import('@mastra/core/storage');
  const stored = new Mastra({ agents: { agent }, storage: new InMemoryStore(), logger: false }).getAgent('agent');
  return async () => {
    const { finishReason, runId, suspendPayload } = await stored.generate(script.prompt, options);
    if (finishReason === 'suspended') script.counts.pauses++;
    return (await stored.approveToolCallGenerate({ ...options, runId, toolCallId: suspendPayload.toolCallId })).text;
  };
}
