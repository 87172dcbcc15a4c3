// A tool with a random body, in a random agent, over an outside world that remembers everything.
import { capability, plugin, type StepContext, type Store, subagent, type ToolContext, ToolError } from 'runchart';
import { agentWith, calls, spy } from '../support/agents.ts';
import type { Picker } from './picker.ts';

const FATES = ['ok', 'ok', 'ok', 'slow', 'slow', 'slow', 'refused', 'lost after', 'lost before', 'late'] as const;
const wait = (ms: number) => new Promise((resume) => setTimeout(resume, ms));

/** A script that calls only in its first reply, whatever a compaction makes of its history. */
function once(first: ReturnType<typeof calls>, later: () => string | Promise<never> = () => 'Done.') {
  const replies = [first];
  return () => replies.pop() ?? later();
}

export function randomAgent(pick: Picker, store: Store | undefined, onMoment: () => void) {
  let names = 0;
  const operation = () => ({
    name: `n${names++}`,
    kind: pick(['step', 'step', 'step', 'step', 'ask', 'waitFor', 'sleep']),
    guard: pick(['key', 'reconcile', 'none']),
    fate: pick(FATES),
    undo: pick([undefined, ...FATES]),
  });
  const some = <Item>(most: number, make: () => Item) =>
    Array.from({ length: pick([1, 2, 3, 4].slice(0, most)) }, make);
  const plan = {
    groups: some(4, () => ({
      join: pick(['all', 'all', 'race', 'allSettled'] as const),
      operations: some(3, operation),
    })),
    throws: pick([false, false, true]),
    depth: pick([0, 0, 1, 2]),
    asks: pick([false, false, true]),
    isWrapped: pick([false, true]),
    sibling: pick([undefined, 'slow', 'asks']),
    subagent: pick(['works', 'works', 'fails once', 'runs out']),
  };

  /** The key of each effect, by its name. */
  const effects = new Map<string, string>();
  const tried = new Set<string>();
  const problems: string[] = [];
  const credentials = new Set<object>();

  async function act(name: string, fate: (typeof FATES)[number], isKeyed: boolean, { idempotencyKey }: StepContext) {
    onMoment();
    const isFirst = !tried.has(name);
    tried.add(name);
    if (fate === 'refused') throw new ToolError('Refused.');
    if (fate === 'lost before' && isFirst) throw new Error('Lost.');
    if (effects.has(name) && !(isKeyed && effects.get(name) === idempotencyKey))
      problems.push(`${name} happened twice`);
    effects.set(name, idempotencyKey);
    if (fate === 'lost after' && isFirst) throw new Error('Lost.');
    if (fate === 'slow' || fate === 'late') await wait(fate === 'slow' ? 4 : 30);
    return name;
  }

  function begin(ctx: ToolContext, { name, kind, guard, fate, undo }: ReturnType<typeof operation>) {
    if (kind === 'ask') return ctx.ask(name, { reason: 'Go on?' });
    if (kind === 'waitFor') return ctx.waitFor(name, { timeoutMs: fate === 'late' ? 15 : undefined });
    if (kind === 'sleep') return ctx.sleep(name, 10);
    const checked = (what: string, itsFate: typeof fate, step: StepContext) => {
      if (!credentials.has(ctx.credentials.bank as object)) problems.push(`${what} began without its credential`);
      return act(what, itsFate, guard === 'key' && what === name, step);
    };
    return ctx.step(name, (step) => checked(name, fate, step), {
      idempotency: guard === 'key' ? 'key' : 'none',
      timeoutMs: 20,
      ...(guard === 'reconcile' && {
        reconcile: () => (effects.has(name) ? { happened: true, value: name } : { happened: false }),
      }),
      ...(undo && { undo: (value, step) => checked(`undo ${value}`, undo, step) }),
    });
  }

  const order = spy('order', {
    idempotency: 'steps',
    managed: { id: 'order', effects: 'write', credentials: ['bank'] },
    ...(plan.asks && { permission: 'ask' }),
    async execute(_, ctx) {
      for (const { join, operations } of plan.groups)
        await (Promise[join] as typeof Promise.all).call(
          Promise,
          operations.map((each) => begin(ctx, each)),
        );
      if (plan.throws) throw new ToolError('No.');
    },
  });
  const siblings = [spy('slow', { execute: () => wait(25) }), spy('asks', { permission: 'ask' })];
  const wrapper = capability({ id: 'wrapper', wrapCall: async (_, next) => await next() });
  let breakages = plan.depth > 0 && plan.subagent === 'fails once' ? 1 : 0;
  const last = () => (breakages-- > 0 ? Promise.reject(new Error('The model is broken.')) : 'Done.');
  const limits = plan.depth > 0 && plan.subagent === 'runs out' ? { requests: 1 } : {};
  const listener = plugin({ id: 'listener', forRun() {}, onEvent: onMoment });
  const config = (depth: number) => ({
    recovery: { baseDelayMs: 1 },
    ...(depth === plan.depth && { store, plugins: [listener] }),
  });
  let agent = agentWith(
    [order, ...siblings],
    once(plan.sibling ? calls('order', plan.sibling) : calls('order'), last),
    {
      ...config(0),
      limits,
      capabilities: plan.isWrapped ? [wrapper] : [],
    },
  );
  for (let depth = 1; depth <= plan.depth; depth++) {
    const tools = [subagent({ name: 'clerk', description: 'Orders.', agent })];
    agent = agentWith(tools, once(calls(['clerk', { prompt: 'Order.' }])), config(depth));
  }

  const bindings = {
    credentials() {
      const value = {};
      credentials.add(value);
      return { value, release: () => credentials.delete(value) };
    },
  };
  return { agent, bindings, plan, effects, tried, problems, credentials };
}
