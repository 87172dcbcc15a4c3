const usage = () => ({
  inputTokens: { total: 10, noCache: 10, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 5, text: 5, reasoning: 0 },
});

const finishReason = ({ calls }) =>
  calls ? { unified: 'tool-calls', raw: 'tool_use' } : { unified: 'stop', raw: 'stop' };

const toolCall = ({ id, name, json }) => ({ type: 'tool-call', toolCallId: id, toolName: name, input: json });

function lastResult({ prompt }) {
  const { role, content } = prompt.at(-1);
  return role === 'tool' ? content.at(-1).output.value : undefined;
}

export function* partsOf(reply) {
  yield { type: 'stream-start', warnings: [] };
  if (reply.calls) yield* reply.calls.map(toolCall);
  else {
    yield { type: 'text-start', id: 'text' };
    for (const delta of reply.deltas) yield { type: 'text-delta', id: 'text', delta };
    yield { type: 'text-end', id: 'text' };
  }
  yield { type: 'finish', finishReason: finishReason(reply), usage: usage() };
}

/** A provider's parts come in bursts, one for each network read. */
const BURST = 64;

/** The script as a model of the AI SDK provider spec, which runchart, `ai` and Mastra all take. */
export function specModel(script) {
  return {
    specificationVersion: 'v4',
    provider: 'bench',
    modelId: 'scripted',
    supportedUrls: {},
    async doGenerate(options) {
      const reply = await script.reply(lastResult(options));
      const content = reply.calls?.map(toolCall) ?? [{ type: 'text', text: reply.deltas.join('') }];
      return { content, finishReason: finishReason(reply), usage: usage(), warnings: [] };
    },
    async doStream(options) {
      const parts = partsOf(await script.reply(lastResult(options)));
      const pull = (controller) => {
        for (let sent = 0; sent < BURST; sent++) {
          const { done, value } = parts.next();
          if (done) return controller.close();
          controller.enqueue(value);
        }
      };
      return { stream: new ReadableStream({ pull }) };
    },
  };
}
