import { Agent, Runner, RunState, setTracingDisabled, tool, Usage } from '@openai/agents-core';

setTracingDisabled(true);

const USAGE = { requests: 1, inputTokens: 10, outputTokens: 5, totalTokens: 15 };

function lastResult({ input }) {
  const last = Array.isArray(input) ? input.at(-1) : undefined;
  return last?.type === 'function_call_result' ? last.output.text : undefined;
}

function outputOf({ calls, deltas }) {
  const status = 'completed';
  if (calls)
    return calls.map(({ id, name, json }) => ({ type: 'function_call', callId: id, name, arguments: json, status }));
  return [{ type: 'message', role: 'assistant', status, content: [{ type: 'output_text', text: deltas.join('') }] }];
}

const modelFor = (script) => ({
  async getResponse(request) {
    return { usage: new Usage(USAGE), output: outputOf(await script.reply(lastResult(request))) };
  },
  async *getStreamedResponse(request) {
    const reply = await script.reply(lastResult(request));
    yield { type: 'response_started' };
    for (const delta of reply.deltas ?? []) yield { type: 'output_text_delta', delta };
    yield { type: 'response_done', response: { id: 'response', usage: USAGE, output: outputOf(reply) } };
  },
});

export function setUp(script) {
  const model = modelFor(script);
  const tools = script.tools.map(({ name, description, input, execute }) =>
    tool({ name, description, parameters: input, execute, needsApproval: script.approval }),
  );
  const agent = new Agent({ name: 'counter', instructions: script.instructions, model, tools });
  const runner = new Runner({ tracingDisabled: true, modelProvider: { getModel: () => model } });
  const options = { maxTurns: script.maxRequests };

  async function stream() {
    const result = await runner.run(agent, script.prompt, { ...options, stream: true });
    let text = '';
    for await (const { type, data } of result) {
      if (type === 'raw_model_stream_event' && data.type === 'output_text_delta')
        text = script.append(text, data.delta);
    }
    await result.completed;
    return text;
  }

  async function approve() {
    const paused = await runner.run(agent, script.prompt, options);
    script.counts.pauses += paused.interruptions.length;
    const state = await RunState.fromString(agent, paused.state.toString());
    for (const interruption of state.getInterruptions()) state.approve(interruption);
    return (await runner.run(agent, state, options)).finalOutput;
  }

  if (script.approval) return approve;
  return script.stream ? stream : async () => (await runner.run(agent, script.prompt, options)).finalOutput;
}
