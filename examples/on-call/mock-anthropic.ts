// A local stand-in for Anthropic's Messages API, which keeps its own bill.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { type Block, type MessagesRequest, promptCache, Refusal, tokensIn } from './prompt-cache.ts';

export const MODEL = 'claude-sonnet-4-5';

/** Dollars for a token. A read from the cache costs a tenth of other input, and a write a quarter more. */
const [INPUT, OUTPUT] = [3e-6, 15e-6];

function* eventsOf({ content, stop_reason, usage, ...message }: Block & { content: Block[]; usage: Block }) {
  yield { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } };
  for (const [index, block] of content.entries()) {
    const [empty, delta] =
      block.type === 'text'
        ? [{ text: '' }, { type: 'text_delta', text: block.text }]
        : [{ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }];
    yield { type: 'content_block_start', index, content_block: { ...block, ...empty } };
    yield { type: 'content_block_delta', index, delta };
    yield { type: 'content_block_stop', index };
  }
  yield { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } };
  yield { type: 'message_stop' };
}

export async function mockAnthropic(model: (request: MessagesRequest) => Block[]) {
  const inputOf = promptCache();
  const bill = { requests: 0, refused: 0, uncached: 0, read: 0, written: 0, output: 0, dollars: 0 };

  function answer(request: MessagesRequest) {
    const input = inputOf(request);
    const content = model(request);
    const usage = { ...input, output_tokens: tokensIn(content) };
    bill.requests++;
    bill.uncached += usage.input_tokens;
    bill.read += usage.cache_read_input_tokens;
    bill.written += usage.cache_creation_input_tokens;
    bill.output += usage.output_tokens;
    bill.dollars = (bill.uncached + bill.read * 0.1 + bill.written * 1.25) * INPUT + bill.output * OUTPUT;
    const stop_reason = content.at(-1)?.type === 'tool_use' ? 'tool_use' : 'end_turn';
    return {
      id: `msg_${bill.requests}`,
      type: 'message',
      role: 'assistant',
      model: MODEL,
      content,
      stop_reason,
      usage,
    };
  }

  const server = createServer(async (incoming, response) => {
    const send = (status: number, body: string, type = 'application/json') =>
      response.writeHead(status, { 'content-type': type }).end(body);
    try {
      const request = (await json(incoming)) as MessagesRequest;
      const message = answer(request);
      if (!request.stream) return send(200, JSON.stringify(message));
      const events = [...eventsOf(message)].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      return send(200, events.join(''), 'text/event-stream');
    } catch (error) {
      bill.refused++;
      const [status, type] = error instanceof Refusal ? [400, 'invalid_request_error'] : [500, 'api_error'];
      return send(status, JSON.stringify({ type: 'error', error: { type, message: (error as Error).message } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, bill, close: () => void server.close() };
}
