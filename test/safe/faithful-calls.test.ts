import { jsonSchema, zodSchema } from 'ai';
import { clientTool, createAgent, type Schema, ToolError, tool } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { providers, withTools } from '../model/providers.ts';
import { serve } from '../model/server.ts';
import { agentWith, calls, requestsOf, spy, text, throws, told } from '../support/agents.ts';
import { gate, idle } from '../support/clock.ts';
import { outcomes, refusal, resolve, resume, watch } from '../support/runs.ts';
import { lost } from './fixtures/parts.ts';

const HUGE = '1790000000000000123';
const INVALID = { outcome: 'failed', error: { code: 'invalid_arguments' } };

describe('a number', () => {
  const raw = (type: string): Schema => ({ type: 'object', properties: { id: { type } } });
  const anything = z.looseObject({});

  test.each<[string, string, Schema]>([
    ['for z.number()', `{"id":${HUGE}}`, z.object({ id: z.number() })],
    ['for a raw integer', `{"id":${HUGE}}`, raw('integer')],
    ['for a raw number', `{"id":-${HUGE}}`, raw('number')],
    ['that the schema turns into a string', `{"id":${HUGE}}`, z.object({ id: z.coerce.string() })],
    ['just past the safe integers', '{"id":9007199254740993}', anything],
    ['deep in a list', `{"rows":[{"id":1},{"id":${HUGE}}]}`, anything],
    ['past the largest that there is', '{"id":1e999}', anything],
  ])('that would lose digits is an error for the model: %s', async (_, args, input) => {
    const remove = spy('remove', { input });
    const agent = agentWith([remove], [calls(['remove', args])]);
    expect([(await agent.run('Delete it.')).calls, remove.runs]).toMatchObject([[INVALID], []]);
    expect(told(agent)).toEqual([text(/\bid\b|1790000000000000|900719925474099|1e999/)]);
  });

  test.each([`"${HUGE}"`, `"a \\" ${HUGE}"`, '9007199254740991', '-9007199254740991', '19.99', '0.1', '5.0', '1e3'])(
    'that is read as it was written reaches the tool: %s',
    async (id) => {
      const remove = spy('remove');
      await agentWith([remove], [calls(['remove', `{"id":${id}}`])]).run('Delete it.');
      expect(remove.runs).toEqual([{ id: JSON.parse(id) }]);
    },
  );

  // Anthropic and Google send arguments as JSON, not as text, so their packages have rounded them already.
  test.each(providers)('that would lose digits does not reach the tool through $name', async (provider) => {
    const { url } = await serve(
      async ({ mock, response }) => {
        const reply = await mock({ toolCalls: [{ id: 'call_a', name: 'remove', arguments: '{"id":424242424242}' }] });
        response
          .writeHead(200, { 'content-type': 'application/json' })
          .end((await reply.text()).replace('424242424242', HUGE));
      },
      { content: 'Sorry.' },
    );
    const remove = spy('remove', { input: z.object({ id: z.number() }) });
    const result = await createAgent({ model: provider.model(url), ...withTools(remove) }).run('Delete it.');
    expect([result.calls, remove.runs]).toMatchObject([[INVALID], []]);
  });
});

describe("a schema from the 'ai' package", () => {
  const amount = { type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] } as const;
  const bad = calls(['pay', { amount: 'ALL OF IT' }]);
  const good = calls(['pay', { amount: 5 }]);
  const wrapped = (...args: unknown[]) => jsonSchema(...(args as [never])) as never;

  test.each<[string, Schema]>([
    ['jsonSchema()', wrapped(amount)],
    ['jsonSchema() of a function', wrapped(() => amount)],
    ['zodSchema()', zodSchema(z.object({ amount: z.number() })) as never],
  ])('is shown to the model and validates the arguments: %s', async (_, input) => {
    const pay = spy('pay', { input });
    const agent = agentWith([pay], [bad, good]);
    expect((await agent.run('Pay.')).calls).toMatchObject([INVALID, { outcome: 'ok' }]);
    expect(pay.runs).toEqual([{ amount: 5 }]);
    expect(requestsOf(agent)[0]?.tools).toMatchObject([{ inputSchema: amount }]);
  });

  test('has its own validate obeyed', async () => {
    const validate = async ({ amount }: { amount: number }) =>
      amount > 100
        ? { success: false, error: new Error('Too much.') }
        : { success: true, value: { cents: amount * 100 } };
    const pay = spy('pay', { input: wrapped(amount, { validate }) });
    const agent = agentWith([pay], [calls(['pay', { amount: 500 }]), good]);
    await agent.run('Pay.');
    expect([pay.runs, told(agent)[0]]).toEqual([[{ cents: 500 }], text('Too much.')]);
  });

  test('that is only promised is refused by name', () => {
    expect(() => spy('pay', { input: wrapped(Promise.resolve(amount)) })).toThrow(
      expect.objectContaining({ code: 'invalid_definition', message: text("'pay'") }),
    );
  });

  test("validates a client's result", async () => {
    const quote = clientTool({ name: 'quote', description: 'Quotes.', input: z.object({}), output: wrapped(amount) });
    const agent = agentWith([quote], [calls('quote')]);
    const paused = await agent.run('Quote.');
    const refused = await refusal(resume(agent, paused, [resolve(paused.pending[0], { amount: 'ALL OF IT' })]));
    expect(refused.code).toBe('invalid_answer');
  });

  test("validates the agent's output", async () => {
    const replies = [{ output: { amount: 'ALL OF IT' } }, { output: { amount: 5 } }];
    expect((await agentWith([], replies, { output: wrapped(amount) }).run('Sum.')).output).toEqual({ amount: 5 });
  });
});

describe('a tool that is a generator', () => {
  const steps = [{ message: 'Packing.' }, { message: 'Posting.' }];
  async function* shipping(end: () => unknown = () => 'Shipped.') {
    yield* steps;
    yield await end();
  }
  const shipper = (execute: () => unknown) =>
    agentWith([tool({ name: 'ship', description: 'Ships.', input: z.object({}), execute })], [calls('ship')]);

  test.each([
    [
      'async *execute',
      async function* () {
        yield* shipping();
      },
    ],
    ['an execute that returns one', () => shipping()],
    ['an async execute that returns one', async () => shipping()],
    [
      '*execute',
      function* () {
        yield* [...steps, 'Shipped.'];
      },
    ],
  ])('runs, with its yields as progress and the last as the result: %s', async (_, execute) => {
    const agent = shipper(execute);
    const run = await watch(agent.stream('Ship.'));
    expect([(await run.result).calls, told(agent)]).toMatchObject([
      [{ outcome: 'ok', value: 'Shipped.' }],
      ['Shipped.'],
    ]);
    expect(JSON.stringify(run.of('call-progress'))).toMatch(/Packing.*Posting/);
  });

  test.each([
    ['unknown', lost],
    ['failed', throws(new ToolError('No such address.'))],
  ])('ends %s if it throws on the way', async (outcome, end) => {
    expect(outcomes(await shipper(() => shipping(end)).run('Ship.'))).toEqual([outcome]);
  });

  test('is not driven on after a cancel', async () => {
    const [packed, done] = [gate(), [] as string[]];
    const agent = shipper(async function* () {
      done.push('pack');
      yield await packed.opened;
      done.push('post');
    });
    const run = await watch(agent.stream('Ship.'));
    run.send({ type: 'cancel' });
    expect(outcomes(await run.result)).toEqual(['unknown']);
    packed.open(steps[0]);
    await idle();
    expect(done).toEqual(['pack']);
  });
});

test.each(['needsApproval', 'inputSchema', 'toModelOutput'])(
  'an option that would be ignored is refused: %s',
  (key) => {
    expect(() => spy('pay', { [key]: () => true })).toThrow(
      expect.objectContaining({ code: 'invalid_definition', message: text(key) }),
    );
  },
);
