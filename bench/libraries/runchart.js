import { capability, createAgent, tool } from 'runchart';
import { specModel } from '../spec-model.js';

export function agentFor(script, config) {
  const tools = script.tools.map((definition) =>
    tool({ ...definition, ...(script.approval && { permission: 'ask' }) }),
  );
  return createAgent({
    model: specModel(script),
    instructions: script.instructions,
    capabilities: [capability({ id: 'counting', tools })],
    limits: { requests: script.maxRequests },
    ...config,
  });
}

export function setUp(script, config) {
  const agent = agentFor(script, config);

  async function stream() {
    const run = agent.stream(script.prompt);
    let text = '';
    for await (const event of run) if (event.type === 'text-delta') text = script.append(text, event.text);
    (await run.result).outputOrThrow();
    return text;
  }

  async function approve() {
    const paused = await agent.run(script.prompt);
    script.counts.pauses += paused.pending.length;
    const state = JSON.parse(JSON.stringify(paused.state));
    const answers = paused.pending.map(({ id }) => ({ type: 'approve', id }));
    return (await agent.run({ answers }, { state })).outputOrThrow();
  }

  if (script.approval) return approve;
  return script.stream ? stream : async () => (await agent.run(script.prompt)).outputOrThrow();
}
