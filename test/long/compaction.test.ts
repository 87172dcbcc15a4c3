import { askUser, capability, foldJournal, memoryStore, subagent, toolContent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy, text, throws } from '../support/agents.ts';
import { gate, never } from '../support/clock.ts';
import { approve, deny, refusal, reject, resolve, resume, viaJson, watch } from '../support/runs.ts';
import { failingConnection, journalOf } from '../support/stores.ts';
import { isSummary, refusalOf, windowed } from './windowed.ts';

const ORDER = 'Find the fault. Never restart the database.';
const thread = { threadId: 't' };
const limits = { requests: 1000 };
const logs = (size = 8000) =>
  spy('logs', { idempotency: 'read-only', execute: ({ page }) => `Page ${page} `.padEnd(size, 'log ') });
const reading = (steps: number) => (count: number) => (count < steps ? calls(['logs', { page: count }]) : 'Found it.');
/** Its own words fill the window, so clearing results is not enough. */
const musing =
  (steps: number, first: ReturnType<typeof calls>[] = []) =>
  (count: number) =>
    first[count] ?? (count < steps ? { ...calls(['logs', { page: count }]), text: 'Hm. '.repeat(1000) } : 'Found it.');

test('with nothing set, long work is refused once, and then stays within the window that the refusal named', async () => {
  const { model, counts, last } = windowed(20_000, reading(60));
  const run = await watch(agentWith([logs()], [], { model, limits }).stream(ORDER));
  const { status, state, usage } = await run.result;
  expect([status, counts.refusals, last()]).toEqual(['completed', 1, text(ORDER)]);
  expect(run.of('compacted')[0]).toMatchObject({ replaced: 0, cleared: expect.any(Number) });
  expect(run.of('compacted').every(({ tokensBefore, tokensAfter }) => tokensAfter < 0.6 * tokensBefore)).toBe(true);
  expect(usage.requests).toBe(61 + counts.summaries);
  expect(JSON.stringify(state).length, 'history is kept whole').toBeGreaterThan(60 * 8000);
});

test.each([4, 2])(
  'a known window is never passed, at %i characters a token, and requests extend each other in between',
  async (charactersPerToken) => {
    const { model, counts } = windowed(30_000, musing(60), { charactersPerToken });
    const run = await watch(agentWith([logs(2000)], [], { model, limits, context: { window: 30_000 } }).stream(ORDER));
    expect([(await run.result).status, counts.refusals]).toEqual(['completed', 0]);
    const sent = model.requests
      .filter((each) => !isSummary(each))
      .map(({ messages }) => JSON.stringify(messages).slice(0, -1));
    const breaks = sent.filter((each, index) => index > 0 && !each.startsWith(sent[index - 1] as string));
    expect(breaks).toHaveLength(run.of('compacted').length);
    expect([counts.summaries > 1, breaks.length < 16]).toEqual([true, true]);
  },
);

describe('what outlives every summary', () => {
  const acts = [calls(['scale', { to: 7 }]), calls(['pay', { order: 'A1' }]), calls(['drop', { table: 'users' }])];
  const tools = () => [
    logs(),
    spy('scale'),
    spy('pay', { execute: throws(new Error('Lost.')) }),
    spy('drop', { permission: 'deny' }),
  ];
  const failing = throws(refusalOf('No summaries today.'));

  test.each([
    ['is useless', () => 'Nothing happened.'],
    ['fails', failing],
    ['is empty', () => ''],
  ])('the orders, the actions and the unknown calls, when the summary %s', async (_, summary) => {
    const { model, counts, last } = windowed(
      12_000,
      (count) => (count === 0 ? 'Noted.' : musing(40, acts)(count - 1)),
      { summary },
    );
    const notes = capability({ id: 'notes', carry: () => 'CARRIED BY A CAPABILITY' });
    const agent = agentWith(tools(), [], { model, limits, capabilities: [notes] });
    const { state } = await agent.run('Always answer in French.');
    const run = agent.stream(ORDER, { state });
    await run.send({ type: 'steer', prompt: 'Also check the cache.' });
    expect([(await run.result).status, counts.summaries > 2]).toEqual(['completed', true]);
    for (const kept of ['Always answer in French.', ORDER, 'Also check the cache.', 'CARRIED BY A CAPABILITY'])
      expect(last()).toContain(kept);
    for (const line of ['scale {"to":7}: ok', 'pay {"order":"A1"}: unknown', 'drop {"table":"users"}: denied'])
      expect(last()).toContain(JSON.stringify(line).slice(1, -1));
    expect(last()).not.toContain('- logs');
  });

  test('an unknown call still guards against its repeat', async () => {
    const { model } = windowed(12_000, (count) => (count === 30 ? (acts[1] as never) : musing(40, acts)(count)));
    expect((await agentWith(tools(), [], { model, limits }).run(ORDER)).pending).toMatchObject([{ tool: 'pay' }]);
  });

  test('more actions than fit are counted, and the latest are listed', async () => {
    const { model, last } = windowed(8000, (count) =>
      count < 400 ? calls(['scale', { to: count, why: 'load '.repeat(20) }]) : 'Done.',
    );
    expect((await agentWith(tools(), [], { model, limits }).run(ORDER)).status).toBe('completed');
    expect(last()).toMatch(/- \d+ earlier calls to scale: ok\\n- scale/);
  });
});

test.each([
  ['names the window', undefined],
  ['does not', () => refusalOf('Input is too long for requested model.')],
])('a paste that cannot fit fails once, and a smaller prompt then works, when the refusal %s', async (_, refusal) => {
  const { model, counts } = windowed(5000, () => 'Hello.', { refusal });
  const agent = agentWith([], [], { model });
  const failed = await agent.run('word '.repeat(40_000));
  expect([failed.error?.code, counts.refusals]).toEqual(['context_overflow', 1]);
  const result = await agent.run('Forget that. Hello?', { state: viaJson(failed.state) });
  expect(result.output).toBe('Hello.');
});

test('one result that is larger than the window is cleared, and the work goes on', async () => {
  const { model } = windowed(5000, reading(3));
  expect((await agentWith([logs(60_000)], [], { model }).run(ORDER)).status).toBe('completed');
});

test('a provider that refuses everything as too long is asked a few times, and not without end', async () => {
  const model = functionModel(({ step }) =>
    step < 3 && model.requests.length < 4 ? calls('logs') : throws(refusalOf('prompt is too long'))(),
  );
  const { error } = await agentWith([logs()], [], { model }).run(ORDER);
  expect([error?.code, model.requests.length <= 6]).toEqual(['context_overflow', true]);
});

test('`context: false` sends everything, and says why that fails', async () => {
  const { model, counts } = windowed(20_000, reading(60));
  const { error } = await agentWith([logs()], [], { model, context: false }).run(ORDER);
  expect([error?.code, counts.refusals]).toEqual(['context_overflow', 1]);
});

test.each([
  ['prompt is too long: 213462 tokens > 200000 maximum'],
  ["This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."],
  ['Your input exceeds the context window of this model. Please adjust your input and try again.'],
  ['The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).'],
  ["This model's maximum prompt length is 131072 but the request contains 537812 tokens."],
  ['Please reduce the length of the messages or completion.'],
  ['Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length'],
  ['the request exceeds the available context size, try increasing it'],
  ['Input is too long for requested model.'],
  ['input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000'],
  ['Range of input length should be [1, 129024]'],
  ['Invalid request: Your request exceeded model token limit: 262144'],
])('this is an overflow: %s', async (message) => {
  expect((await agentWith([], [throws(refusalOf(message))]).run('Hi.')).error?.code).toBe('context_overflow');
});

test('a limit on tokens a minute is not', async () => {
  const busy = throws(refusalOf('Request too large: too many tokens per minute.', 429));
  expect((await agentWith([], [busy], { recovery: { attempts: 1 } }).run('Hi.')).error?.code).toBe('provider_error');
});

describe('the summary', () => {
  test('may have a model and instructions of its own, passes through the hooks, and asks for no output format', async () => {
    const { model, counts } = windowed(12_000, (count) =>
      count < 20 ? musing(20)(count) : { output: { found: true } },
    );
    const summariser = functionModel(() => 'Short.');
    const hide = capability({
      id: 'hide',
      prepareRequest({ messages }) {
        for (const part of messages.flatMap(({ content }) => [...content]))
          if (part.type === 'tool-result') Object.assign(part, { output: { type: 'text', value: 'hidden' } });
      },
    });
    const context = { model: summariser, instructions: 'Keep host names.' };
    const config = {
      model,
      context,
      capabilities: [hide],
      output: z.object({ found: z.boolean() }),
      outputMode: 'native',
    } as const;
    const run = await watch(agentWith([logs(100)], [], config).stream(ORDER));
    expect([(await run.result).output, counts.summaries]).toEqual([{ found: true }, 0]);
    expect(summariser.requests[0]).toMatchObject({
      tools: [],
      messages: [{ content: text('Keep host names.') }, { role: 'user' }],
    });
    expect(summariser.requests[0]?.responseFormat).toBeUndefined();
    expect(JSON.stringify(summariser.requests)).not.toContain('Page 1');
    expect(JSON.stringify(run.of('text-delta'))).not.toContain('Short.');
  });

  test('that is cancelled leaves nothing, and the next Run makes it again', async () => {
    const asked = gate();
    const { model, counts } = windowed(12_000, musing(20), {
      summary() {
        asked.open();
        return counts.summaries === 1 ? never() : 'THE SUMMARY';
      },
    });
    const agent = agentWith([logs(100)], [], { model });
    const run = agent.stream(ORDER);
    await asked.opened;
    run.send({ type: 'cancel' });
    const cancelled = await run.result;
    expect([cancelled.status, cancelled.state.compaction]).toEqual(['cancelled', undefined]);
    expect((await resume(agent, cancelled, [])).status).toBe('completed');
  });

  test('outlasts a crash, and the journal keeps what was left out', async () => {
    const store = memoryStore({ leaseMs: 30 });
    const { model, counts, last } = windowed(12_000, musing(30));
    const tool = logs(100);
    const dying = failingConnection(store, () => counts.summaries === 2);
    await agentWith([tool], [], { model, store: { ...dying, leaseMs: 200 } }).run(ORDER, thread);
    await new Promise((resolve) => setTimeout(resolve, 250));
    const { status, state } = await agentWith([tool], [], { model, store: { ...store, leaseMs: 30_000 } }).run(
      { answers: [] },
      thread,
    );
    const entries = await journalOf(store, 't');
    expect([status, last(), foldJournal(entries)]).toEqual(['completed', text('THE SUMMARY'), state]);
    expect([last().includes('Page 0 '), JSON.stringify(entries).includes('Page 0 ')]).toEqual([false, true]);
  });
});

test('a sub-agent compacts its own conversation, and its actions are in the ledger above it', async () => {
  const inner = windowed(12_000, musing(30, [calls(['scale', { to: 7 }])]));
  const clerk = subagent({
    name: 'clerk',
    description: 'Digs.',
    agent: agentWith([logs(100), spy('scale')], [], { model: inner.model }),
  });
  const outer = windowed(12_000, musing(30, [calls(['clerk', { prompt: 'Dig deep.' }])]));
  const { status } = await agentWith([clerk, logs(100)], [], { model: outer.model, limits }).run(ORDER);
  expect([status, inner.counts.summaries > 0, inner.last(), outer.last()]).toEqual([
    'completed',
    true,
    text('Dig deep.'),
    text('- scale'),
  ]);
});

test('eighty screenshots of 1 MB do not fill the Thread', async () => {
  const data = Buffer.alloc(1024 * 1024, 1).toString('base64');
  const shoot = spy('shoot', {
    idempotency: 'read-only',
    execute: () => toolContent([{ type: 'file', mediaType: 'image/png', data }]),
  });
  let count = 0;
  const model = functionModel((request) =>
    isSummary(request) ? 'Pictures.' : count < 80 ? calls(['shoot', { at: count++ }]) : 'Done.',
  );
  const { status, calls: made, state } = await agentWith([shoot], [], { model }).run('Look.');
  expect([status, made.filter(({ outcome }) => outcome === 'ok').length]).toEqual(['completed', 80]);
  expect((await agentWith([], () => 'Fine.').run('Well?', { state })).output).toBe('Fine.');
});

describe('agent.compact', () => {
  test('summarises a state, and the next turn is sent the summary', async () => {
    const { model, last } = windowed(1e6, musing(10));
    const agent = agentWith([logs()], [], { model });
    const { state, usage } = await agent.compact((await agent.run(ORDER)).state);
    await agent.run('And now?', { state: viaJson(state) });
    expect([usage.requests, last(), last(), last().includes('Page 0 ')]).toEqual([
      1,
      text('THE SUMMARY'),
      text(ORDER),
      false,
    ]);
  });

  test('leaves a stored Thread with its status, and what waits still waiting', async () => {
    const [store, pay] = [memoryStore(), spy('pay', { permission: 'ask' })];
    const { model, counts } = windowed(1e6, (count) => (count === 10 ? calls('pay') : musing(10)(count)));
    const agent = agentWith([logs(), pay], [], { model, store });
    const { pending } = await agent.run(ORDER, { ...thread, owner: 'own' });
    expect((await refusal(agent.compact('t', { owner: 'other' }))).code).toBe('forbidden');
    await agent.compact('t', { owner: 'own' });
    expect([counts.summaries, await store.get('t')]).toMatchObject([1, { status: 'suspended', pending }]);
    await agent.run({ answers: [approve(pending[0])] }, { ...thread, owner: 'own' });
    await agent.compact('t', { owner: 'own' });
    expect([pay.runs.length, (await store.get('t'))?.status]).toEqual([1, 'completed']);
  });

  test('is refused for a Thread that is not there, and with `context: false`', async () => {
    const agent = agentWith([], [], { store: memoryStore() });
    expect((await refusal(agent.compact('t'))).code).toBe('not_found');
    await agent.run('Hi.', thread);
    expect((await refusal(agent.with({ context: false }).compact('t'))).code).toBe('invalid_definition');
  });
});

test('a reply that ends because the window is full is asked for again, after a compaction', async () => {
  const { model, counts } = windowed(1e6, reading(10));
  const full = {
    content: [{ type: 'text', text: 'I was' }],
    finishReason: { unified: 'length', raw: 'model_context_window_exceeded' },
  };
  const doGenerate = (settings) =>
    counts.replies === 8 && JSON.stringify(settings.prompt).length > 60_000
      ? Promise.resolve(full)
      : model.doGenerate(settings);
  const { output, state } = await agentWith([logs()], [], { model: { ...model, doGenerate } }).run(ORDER);
  expect([output, state.compaction?.cleared, JSON.stringify(state).includes('I was')]).toEqual([
    'Found it.',
    expect.any(Number),
    false,
  ]);
});

describe('what a summary alone would lose', () => {
  const reads = (count: number) => musing(count + 20)(count);

  test('an order that came with a long paste', async () => {
    const { model, counts, last } = windowed(16_000, (count) =>
      count === 0 || count === 30 ? 'Noted.' : reads(count),
    );
    const agent = agentWith([logs(100)], [], { model });
    const { state } = await agent.run(`Never touch prod. ${'log '.repeat(5000)} Be brief.`);
    await agent.run('Go on.', { state });
    expect([counts.summaries > 0, last(), last()]).toEqual([true, text('Never touch prod.'), text('Be brief.')]);
  });

  test('whom a long message went to, and what a person said in answers', async () => {
    const first = calls(['mail', { body: 'word '.repeat(400), to: 'ops@example.com' }], 'pay', [
      'ask_user',
      { question: 'Where?' },
    ]);
    const { model, counts, last } = windowed(16_000, musing(30, [first]));
    const agent = agentWith([logs(100), spy('mail'), spy('pay', { permission: 'ask' }), askUser], [], { model });
    const paused = await agent.run(ORDER);
    await resume(agent, paused, [
      deny(paused.pending[0], 'Never pay twice.'),
      resolve(paused.pending[1], 'Only in staging.'),
    ]);
    expect(counts.summaries).toBeGreaterThan(0);
    for (const kept of ['ops@example.com', 'Never pay twice.', 'Only in staging.']) expect(last()).toContain(kept);
  });

  test('a crowd of unknown calls does not fill the window, and is not listed once it is settled', async () => {
    const pay = spy('pay', { effectKey: ({ order }) => String(order), execute: throws(new Error('Lost.')) });
    const paying = (count: number) =>
      count < 130 ? calls(['pay', { order: count, memo: 'word '.repeat(60) }]) : 'Done.';
    const { model, last } = windowed(8000, paying);
    const agent = agentWith([pay], [], { model, limits });
    const result = await agent.run(ORDER);
    expect([result.status, result.unknown.length]).toEqual(['completed', 130]);
    const settled = await resume(
      agent,
      result,
      result.unknown.map((call) => reject(call, 'No.')),
    );
    await agent.run('Well?', { state: (await agent.compact(settled.state)).state });
    expect(last()).not.toContain('still unknown');
  });

  test('nothing, when one summary meets an overload', async () => {
    const summary = () => (counts.summaries === 1 ? throws(refusalOf('Overloaded.', 529))() : 'THE SUMMARY');
    const { model, counts } = windowed(12_000, musing(14), { summary });
    const { state } = await agentWith([logs(100)], [], { model, recovery: { baseDelayMs: 0 } }).run(ORDER);
    expect([counts.summaries, state.compaction?.summary]).toEqual([2, 'THE SUMMARY']);
  });

  test('nothing, when the summary of agent.compact fails', async () => {
    const { model } = windowed(1e6, musing(10), { summary: throws(refusalOf('Overloaded.', 529)) });
    const agent = agentWith([logs()], [], { model, store: memoryStore() });
    const { state } = await agent.run(ORDER, thread);
    expect((await refusal(agent.compact('t'))).code).toBe('provider_error');
    expect((await agent.config.store?.get('t'))?.state).toEqual(state);
  });
});
