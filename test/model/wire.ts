import { type Reply, type Wire, written } from './server.ts';

function anthropicEvents(block: Wire, index: number): object[] {
  const events = (start: object, ...deltas: object[]) => [
    { type: 'content_block_start', index, content_block: { ...block, ...start } },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  if (block.type === 'text') return events({ text: '' }, { type: 'text_delta', text: block.text });
  if (!block.input) return events({});
  return events({ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) });
}

/** A reply of Anthropic's Messages API. */
export function anthropicReply(stop_reason: string, ...content: object[]): Reply {
  const usage = { input_tokens: 10, output_tokens: 5 };
  const message = { type: 'message', id: 'msg_1', role: 'assistant', model: 'claude-sonnet-4-5', usage };
  return written({ ...message, content, stop_reason }, [
    { type: 'message_start', message },
    ...content.flatMap(anthropicEvents),
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ]);
}

/** A reply of OpenAI's Responses API. With a `reason` it is incomplete, and its last item is never done. */
export function responsesReply(output: readonly Wire[], reason?: string): Reply {
  const head = { id: 'resp_1', created_at: 1, model: 'gpt-5.1' };
  const usage = { input_tokens: 10, output_tokens: 5 };
  const response = { ...head, output, usage, incomplete_details: reason ? { reason } : null };
  return written(response, [
    { type: 'response.created', response: head },
    ...output.flatMap((item, output_index) => [
      { type: 'response.output_item.added', output_index, item },
      ...(item.type === 'message'
        ? [{ type: 'response.output_text.delta', item_id: item.id, output_index, delta: item.content[0].text }]
        : []),
      ...(reason && output_index === output.length - 1
        ? []
        : [{ type: 'response.output_item.done', output_index, item }]),
    ]),
    { type: reason ? 'response.incomplete' : 'response.completed', response },
  ]);
}

export const responsesText = (text: string) => ({
  type: 'message',
  id: 'msg_1',
  role: 'assistant',
  content: [{ type: 'output_text', text, annotations: [] }],
});

/** A reply of the Gemini API, whose one event has the shape of the whole body. */
export function googleReply(body: object): Reply {
  const whole = { ...body, usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 } };
  return written(whole, [whole]);
}
