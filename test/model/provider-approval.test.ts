import { createOpenAI } from '@ai-sdk/openai';
import { createAgent, providerTool } from 'runchart';
import { describe, expect, test } from 'vitest';
import { approveAll, modes, responses, restored, withTools } from './providers.ts';
import { type Reply, serve, type Wire } from './server.ts';
import { responsesReply, responsesText } from './wire.ts';

const shop = providerTool(
  createOpenAI().tools.mcp({
    serverLabel: 'shop',
    serverUrl: 'https://shop.example/mcp',
    authorization: 'secret-token',
    requireApproval: 'always',
  }),
  { name: 'shop' },
);
const refund = { server_label: 'shop', name: 'refund', arguments: '{"order":7}' };
const asks = responsesReply([{ type: 'mcp_approval_request', id: 'mcpr_1', ...refund }]);
const ran = responsesReply([
  { type: 'mcp_call', id: 'mcp_1', status: 'completed', approval_request_id: 'mcpr_1', output: 'Done', ...refund },
  responsesText('Refunded.'),
]);
const answersIn = (body: Wire): unknown[] =>
  body.input.flatMap((item: Wire) =>
    item.type === 'mcp_approval_response' ? [[item.approval_request_id, item.approve]] : [],
  );

describe.each(modes)('$mode', ({ run }) => {
  async function pause(...replies: Reply[]) {
    const { url, requests } = await serve(asks, ...replies);
    const agent = createAgent({ model: responses.model(url), ...withTools(shop) });
    const paused = await run(agent, 'Refund order 7.');
    return { agent, requests, paused, id: paused.pending[0]?.id as string };
  }

  test("the provider's request is a pending call, and the state holds no token", async () => {
    const { paused } = await pause();
    expect(paused.status).toBe('suspended');
    expect(paused.pending).toMatchObject([{ kind: 'approval', tool: 'mcp.refund', args: { order: 7 } }]);
    expect(JSON.stringify(paused.state)).not.toContain('secret-token');
  });

  test('an approval reaches the provider from a saved state, and works once', async () => {
    const { agent, requests, paused } = await pause(ran, { content: 'Yes.' });
    const done = await run(agent, approveAll(paused), restored(paused));

    expect(done.outputOrThrow()).toBe('Refunded.');
    expect(answersIn(requests[1])).toEqual([['mcpr_1', true]]);
    await expect(run(agent, approveAll(paused), restored(paused))).rejects.toMatchObject({ code: 'conflict' });
    await run(agent, 'Sure?', restored(done));
    expect(requests[2].input).toContainEqual({ type: 'item_reference', id: 'mcp_1' });
  });

  test('a denial reaches the provider', async () => {
    const { agent, requests, paused, id } = await pause({ content: 'Not refunded.' });
    const done = await run(agent, { answers: [{ type: 'deny', id, reason: 'Too late.' }] }, restored(paused));

    expect(done).toMatchObject({ output: 'Not refunded.', calls: [{ outcome: 'denied' }] });
    expect(answersIn(requests[1])).toEqual([['mcpr_1', false]]);
  });

  test('a new prompt is a denial', async () => {
    const { agent, requests, paused } = await pause({ content: 'Fine.' });
    expect((await run(agent, 'Never mind.', restored(paused))).outputOrThrow()).toBe('Fine.');
    expect(answersIn(requests[1])).toEqual([['mcpr_1', false]]);
  });

  test('edited arguments are refused, because the provider would run the original ones', async () => {
    const { agent, paused, id } = await pause();
    const edited = run(agent, { answers: [{ type: 'approve', id, args: { order: 8 } }] }, restored(paused));
    await expect(edited).rejects.toMatchObject({ code: 'invalid_answer' });
  });

  test('an approval that met a 429 is sent again', async () => {
    const { agent, requests, paused } = await pause({ error: { message: 'Wait.' }, status: 429, retryAfter: 0 }, ran);
    expect((await run(agent, approveAll(paused), restored(paused))).outputOrThrow()).toBe('Refunded.');
    expect(answersIn(requests[2])).toEqual([['mcpr_1', true]]);
  });

  test.each(['failed', 'cancelled'])('an approval whose request %s unanswered is never sent again', async (ending) => {
    const stop = new AbortController();
    const lose: Reply = ({ response }) => (ending === 'failed' ? response.destroy() : stop.abort());
    const { agent, requests, paused, id } = await pause(lose, { content: 'I will check.' });
    const lost = await run(agent, approveAll(paused), { ...restored(paused), signal: stop.signal });

    expect(lost.status).toBe(ending);
    expect(requests).toHaveLength(2);
    expect(lost.unknown).toMatchObject([{ id }]);
    await run(agent, 'Did it work?', restored(lost));
    expect(answersIn(requests[2])).toEqual([['mcpr_1', false]]);
    expect(JSON.stringify(requests[2])).toContain('may have taken effect');
  });
});

test('a cancel while the request waits is a denial', async () => {
  const { url, requests } = await serve(asks, { content: 'Fine.' });
  const agent = createAgent({ model: responses.model(url), ...withTools(shop) });
  const run = agent.start('Refund order 7.');
  for await (const event of run) if (event.type === 'paused') run.send({ type: 'cancel' });

  await agent.run('Hello.', restored(await run.result));
  expect(answersIn(requests[1])).toEqual([['mcpr_1', false]]);
});
