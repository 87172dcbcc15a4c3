import { createAgent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import {
  anthropic,
  blocksOf,
  chat,
  compatible,
  google,
  modes,
  type Provider,
  responses,
  withTools,
} from '../model/providers.ts';
import { type Reply, serve, written } from '../model/server.ts';
import { anthropicReply, googleReply, responsesReply, responsesText } from '../model/wire.ts';
import { spy } from '../support/agents.ts';

const HALF = 'The files that are safe to';
const WHOLE = { content: 'All of it.' };

/** A reply that ends for this reason, with half a sentence and, if a tool is named, a call to it. */
type Ending = (reason: string | null, tool?: string) => Reply;

const chatEnding: Ending = (finish_reason, name) => {
  const tool_calls = name && [{ index: 0, id: 'call_a', type: 'function', function: { name, arguments: '{}' } }];
  const message = { role: 'assistant', content: HALF, tool_calls };
  const body = (choice: object) => ({ id: 'chat_1', created: 1, model: 'model', choices: [{ index: 0, ...choice }] });
  return written(body({ message, finish_reason }), [body({ delta: message }), body({ delta: {}, finish_reason })]);
};

const anthropicEnding: Ending = (reason, name) =>
  anthropicReply(
    reason as string,
    { type: 'text', text: HALF },
    ...(name ? [{ type: 'tool_use', id: 'toolu_a', name, input: {} }] : []),
  );

// The package reports `tool-calls` for any reason that it does not know, once the reply has a whole call.
const responsesEnding: Ending = (reason, name) => {
  const call = { type: 'function_call', id: 'fc_a', call_id: 'call_a', name, arguments: '{}', status: 'completed' };
  return responsesReply([...(name ? [call] : []), responsesText(HALF)], reason ?? undefined);
};

const googleEnding: Ending = (finishReason, name) => {
  const parts = [{ text: HALF }, ...(name ? [{ functionCall: { name, args: {} } }] : [])];
  return googleReply({ candidates: [{ content: { role: 'model', parts }, finishReason }] });
};

const CHAT_UNCLEAN = [
  'error',
  'malformed_tool_use',
  'model_context_window_exceeded',
  'insufficient_system_resource',
  null,
];

const providers: [Provider, Ending, clean: (string | null)[], unclean: (string | null)[]][] = [
  [chat, chatEnding, ['stop', 'tool_calls', 'function_call'], CHAT_UNCLEAN],
  [compatible, chatEnding, ['stop', 'tool_calls'], [...CHAT_UNCLEAN, 'abort']],
  [
    anthropic,
    anthropicEnding,
    ['end_turn', 'stop_sequence', 'tool_use'],
    ['malformed_tool_use', 'model_context_window_exceeded', null],
  ],
  [responses, responsesEnding, [null], ['interrupted', 'max_tool_calls']],
  [google, googleEnding, ['STOP'], ['OTHER', 'MALFORMED_FUNCTION_CALL', 'UNEXPECTED_TOOL_CALL', null]],
];

describe.each(modes)('$mode', ({ run }) => {
  async function runWith(provider: Provider, replies: Reply[], config?: object) {
    const { url, requests } = await serve(...replies);
    const purge = spy('purge');
    const result = await run(createAgent({ model: provider.model(url), ...withTools(purge), ...config }), 'Tidy up.');
    return { result, requests, purged: purge.runs.length, ending: result.error ? result.status : result.output };
  }

  describe.each(providers.map(([provider, end, clean, unclean]) => ({ provider, end, clean, unclean })))(
    '$provider.name',
    ({ provider, end, clean, unclean }) => {
      test.each(clean)('a call starts on the finish reason %s', async (reason) => {
        const { purged, ending } = await runWith(provider, [end(reason, 'purge'), WHOLE]);
        expect([purged, ending]).toEqual([1, WHOLE.content]);
      });

      test.each(unclean)('no call starts on the finish reason %s', async (reason) => {
        const { purged, ending } = await runWith(provider, [end(reason, 'purge'), WHOLE]);
        expect(purged).toBe(0);
        expect([WHOLE.content, 'failed']).toContain(ending);
      });

      test.each(unclean)('half a sentence is no output on the finish reason %s', async (reason) => {
        expect([WHOLE.content, 'failed']).toContain((await runWith(provider, [end(reason), WHOLE])).ending);
      });
    },
  );

  test('a reply that ends in an error is asked for again, and leaves nothing in the Thread', async () => {
    const { result, requests, ending } = await runWith(compatible, [chatEnding('error'), WHOLE]);
    expect([ending, requests[1]]).toEqual([WHOLE.content, requests[0]]);
    expect(JSON.stringify(result.state.messages)).not.toContain(HALF);
  });

  test('a Run whose every reply ends so fails, and names the reason', async () => {
    const { result, purged } = await runWith(
      compatible,
      Array(8).fill(chatEnding('insufficient_system_resource', 'purge')),
    );
    expect([purged, result.error?.code]).toEqual([0, 'provider_error']);
    expect(result.error?.message).toContain('insufficient_system_resource');
  });

  test('typed output is not taken from such a reply', async () => {
    const replies = Array(8).fill(chatEnding('error', 'final_output'));
    expect((await runWith(compatible, replies, { output: z.object({ note: z.string().optional() }) })).ending).toBe(
      'failed',
    );
  });

  test("a turn that stops for Anthropic's compaction is continued from the summary", async () => {
    const summary = { type: 'compaction', content: 'The user wants the folder tidied.' };
    const usage = { input_tokens: 10, output_tokens: 5 };
    const message = { type: 'message', id: 'msg_1', role: 'assistant', model: 'claude-sonnet-4-5', usage };
    const compacted = written({ ...message, content: [summary], stop_reason: 'compaction' }, [
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block: { type: 'compaction', content: null } },
      { type: 'content_block_delta', index: 0, delta: { ...summary, type: 'compaction_delta' } },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'compaction' }, usage },
      { type: 'message_stop' },
    ]);
    const { requests, ending } = await runWith(anthropic, [compacted, WHOLE]);
    expect(ending).toBe(WHOLE.content);
    expect(blocksOf(requests[1]).at(-1)).toMatchObject(summary);
  });
});
