import { functionModel, type Script } from 'runchart/testing';
import { expect, test } from 'vitest';
import { inAnHour } from '../safe/fixtures/parts.ts';
import { agentWith, calls, scripted, spy, text, throws } from '../support/agents.ts';
import { useTestClock } from '../support/clock.ts';
import { watch } from '../support/runs.ts';
import { refusalOf } from './windowed.ts';

useTestClock();

const named = (modelId: string, script: Script) => Object.assign(functionModel(script), { modelId });
const down = (modelId: string, status: number) => named(modelId, throws(refusalOf('Not now.', status)));

test.each([
  [529, 8],
  [500, 3],
  [404, 1],
])(
  'after a %i has used up %i tries, the next model takes the request at once, and the rest of the Run',
  async (status, tries) => {
    const [first, second] = [down('first', status), Object.assign(scripted([calls('work')]), { modelId: 'second' })];
    const run = await watch(agentWith([spy('work')], [], { model: [first, second] }).stream('Work.'));
    const { output, usage, warnings } = await inAnHour(run.result);
    expect([output, first.requests.length, second.requests.length, usage.requests]).toEqual(['Done.', tries, 2, 2]);
    expect([warnings, run.of('retry').at(-1)?.delayMs, run.of('request').at(-1)?.model]).toEqual([
      [text("'second' takes over")],
      0,
      'second',
    ]);
  },
);

test('each model has its own tries, and the last failure is the error', async () => {
  const model = [down('first', 500), down('second', 503), down('third', 500)];
  const { error } = await inAnHour(agentWith([], [], { model }).run('Hi.'));
  expect([model.map(({ requests }) => requests.length), error?.message]).toEqual([[3, 8, 3], text("'third'")]);
});

test('when the fallback fails in its turn, the first model is tried again', async () => {
  const first = named('first', ({ step }) => (step === 0 ? throws(refusalOf('Gone.', 404))() : 'Back.'));
  const second = named('second', ({ step }) => (step === 0 ? calls('work') : throws(refusalOf('Gone.', 404))()));
  expect((await inAnHour(agentWith([spy('work')], [], { model: [first, second] }).run('Work.'))).output).toBe('Back.');
});

test('a prompt that is too long for one model goes to the next', async () => {
  const model = [named('small', throws(refusalOf('prompt is too long'))), named('large', () => 'Read it.')];
  expect((await inAnHour(agentWith([], [], { model }).run('A long paste.'))).output).toBe('Read it.');
});

test('a request in which the provider may have run a tool goes to no other model', async () => {
  const model = [down('first', 500), named('second', () => 'Hi.')];
  const modelSettings = { providerOptions: { anthropic: { mcpServers: [{ type: 'url', name: 'bank' }] } } };
  const { status } = await inAnHour(agentWith([], [], { model, modelSettings }).run('Pay.'));
  expect([status, model[1]?.requests]).toEqual(['failed', []]);
});

test.each([[[]], [[named('first', () => 'Hi.'), 'gpt']]])('a list that is not of models is refused (%#)', (model) => {
  expect(() => agentWith([], [], { model: model as never })).toThrow(/model/);
});
