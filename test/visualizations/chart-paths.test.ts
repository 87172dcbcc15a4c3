// The chart is drawn from the journal alone. These tests hold it against the transitions that the real actors took.
import {
  type AgentConfig,
  capability,
  memoryStore,
  plugin,
  type Run,
  subagent,
  type ToolContext,
  ToolError,
  tool,
} from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { type Graph, isWithin, statesOn } from '../../visualizations/graph.ts';
import { chart } from '../../visualizations/inspector/charts.ts';
import type { ChartView } from '../../visualizations/inspector/protocol.ts';
import { marksOfPath } from '../../visualizations/light.ts';
import { clientOf } from './client.ts';
import { quietInspector, refundOf, shop, type Wanted } from './shop.ts';

const echo: Wanted = { tool: 'echo', args: { text: 'a' } };
const overloaded = () => Object.assign(new Error('Overloaded'), { isRetryable: true });
const own = (config: object): Partial<AgentConfig> => ({
  capabilities: [
    capability({
      id: 'own',
      tools: [tool({ name: 'own', description: 'Works.', input: z.object({}), execute() {}, ...config })],
    }),
  ],
});
const OWN = [{ tool: 'own', args: {} }];

function failingOnce<Value>(value: Value): () => Value {
  let tries = 0;
  return () => {
    if (tries++ === 0) throw overloaded();
    return value;
  };
}

async function chargeAndAsk(_: unknown, ctx: ToolContext): Promise<void> {
  await ctx.step('charge', () => 1, { undo() {} });
  await ctx.ask('ship', { reason: 'Ship it?' });
}

type Reaction = (run: Run<unknown>, id: string) => unknown;
const approve: Reaction = (run, id) => run.send({ type: 'approve', id });
const clerk = () => subagent({ name: 'clerk', description: 'Helps.', agent: shop([refundOf(5)]).agent });

const CASES: Record<string, () => [calls: Wanted[], config?: Partial<AgentConfig>, Reaction?]> = {
  'no call': () => [[]],
  'a call': () => [[echo]],
  'invalid arguments': () => [[{ tool: 'echo', args: {} }]],
  'an approval': () => [[refundOf(5)], {}, approve],
  'an unknown outcome': () => [[refundOf(13)], {}, approve],
  'a denial': () => [[refundOf(5)], {}, (run, id) => run.send({ type: 'deny', id })],
  'a denial by rule': () => [[refundOf(5)], { permissions: { 'billing/refund': 'deny' } }],
  'a cancel': () => [[refundOf(5)], {}, (run) => run.send({ type: 'cancel' })],
  'a suspend': () => [[refundOf(5)], {}, (run) => run.send({ type: 'suspend' })],
  'a question': () => [
    [{ tool: 'ask_user', args: { question: 'Why?' } }],
    {},
    (run, id) => run.send({ type: 'resolve', id, value: 'So.' }),
  ],
  'a tool that fails': () => [OWN, own({ execute: () => Promise.reject(new ToolError('No.')) })],
  'a call that is tried again': () => [OWN, own({ idempotency: 'key', execute: failingOnce('paid') })],
  'a request that is tried again': () => [[], { model: functionModel(failingOnce('Done.')) }],
  'a request that fails': () => [[], { model: functionModel(() => Promise.reject(new Error('Bad request'))) }],
  'steps and a question': () => [OWN, own({ idempotency: 'steps', execute: chargeAndAsk }), approve],
  'steps that are undone': () => [
    OWN,
    own({ idempotency: 'steps', execute: chargeAndAsk }),
    (run, id) => run.send({ type: 'deny', id }),
  ],
  'a limit': () => [[echo], { limits: { requests: 1 } }],
  'a sub-agent': () => [
    [{ tool: 'clerk', args: { prompt: 'Go.' } }],
    { capabilities: [capability({ id: 'staff', tools: [clerk()] })] },
    approve,
  ],
};

/** The states that the outline chart draws. */
const outlined = (states: string[]): string[] =>
  states.map((id) =>
    id
      .split('.')
      .slice(0, id.endsWith('.paused') ? 3 : 2)
      .join('.'),
  );

test.each(Object.keys(CASES))(
  '%s: the chart lights only states that the actor was in, and ends where it did',
  async (name) => {
    const [calls, config, react] = CASES[name]();
    const store = memoryStore();
    const taken = new Map<string | undefined, string[]>();
    const witness = plugin({
      id: 'witness',
      transitions: true,
      forRun() {},
      onEvent(event) {
        if (event.type === 'transition')
          taken.set(event.callId, [...(taken.get(event.callId) ?? []), event.transition.id]);
      },
    });
    const { agent } = shop(calls, { recovery: { baseDelayMs: 1 }, ...config, store, plugins: [witness] });
    const run = agent.start('Go.', { threadId: 't' });
    for await (const event of run)
      if (event.type === 'paused' && event.pending[0])
        Promise.resolve(react?.(run, event.pending[0].id)).catch(() => {});
    const { status } = await run.result;

    const { view } = await clientOf(quietInspector({ store }));
    function check({ machine, marks }: ChartView, path: string[], last?: string): void {
      const graph: Graph = JSON.parse(chart(machine, 'json'));
      const end = last ?? (marksOfPath(graph, path).state as string);
      const real = new Set(outlined([graph.id, end, ...statesOn(graph, path)]));
      const lit = outlined(statesOn(graph, marks.taken));
      expect(lit.filter((state) => !real.has(state))).toEqual([]);
      // The journal has no entry for parking, nor for a pause that no answer ended.
      const unseen = [
        graph.id,

        'call.parked',
        ...(react === approve ? [] : ['run.dispatching.paused']),
      ];
      expect([...real].filter((state) => ![...unseen, ...lit].includes(state))).toEqual([]);
      expect(isWithin(marks.state as string, end) || (end === 'call.parked' && marks.state?.includes('awaiting'))).toBe(
        true,
      );
    }
    check((await view('t')).moment.chart, taken.get(undefined) as string[], `run.${status}`);
    for (const [focus, path] of taken) if (focus) check((await view('t', { focus })).moment.chart, path);
    expect(taken.size).toBeGreaterThan(calls.length);
  },
);
