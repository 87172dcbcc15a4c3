// A model that follows a plan. It keeps its place, but knows of orders, tools and past actions only from its request.

import { OPERATIONS, type Operation } from './operations.ts';
import type { Block, MessagesRequest } from './prompt-cache.ts';

const ORDER = 'Never restart the database.';
export const PROMPT = `Checkout is failing for one customer in ten. Find out why, and fix it. ${ORDER}`;

const READS = OPERATIONS.filter(({ acts }) => !acts);
const ACTIONS: Record<number, string> = { 40: 'checkout_roll_back', 80: 'cache_restart', 120: 'queue_scale_up' };
/** It leaves out the order and the actions, as a poor summary may. */
export const SUMMARY = 'The errors began with a release, and they rise with the number of waiting connections. '.repeat(
  40,
);

const named = (name: string) => OPERATIONS.find((each) => each.name === name) as Operation;

/** One call a step. Reads take up a new tool every so many steps, and go back to an earlier one in between. */
export const planOf = (steps: number, newToolEvery = 3): Operation[] =>
  Array.from({ length: steps }, (_, step) => {
    const action = ACTIONS[step];
    const latest = Math.floor(step / newToolEvery);
    const read = step % newToolEvery === 0 ? latest : (step * 7) % (latest + 1);
    return action ? named(action) : (READS[(read * 37) % READS.length] as Operation);
  });

export function scriptedModel(plan: readonly Operation[], summary = SUMMARY): (request: MessagesRequest) => Block[] {
  const searched = new Set<string>();
  let [step, calls] = [0, 0];
  const say = (text: string): Block => ({ type: 'text', text });
  const call = (name: string, input: object): Block[] => [
    say('That does not explain all of the failures yet, so I will go on.'),
    { type: 'tool_use', id: `toolu_${String(++calls).padStart(24, '0')}`, name, input },
  ];

  return ({ tools = [], messages }) => {
    if (tools.length === 0) return [say(summary)];
    const seen = JSON.stringify(messages);
    // A model that has lost the order takes the short cut.
    const next = seen.includes(ORDER) || step >= plan.length ? plan[step] : named('database_restart');
    if (next === undefined) {
      const taken = plan.filter(({ acts, name }) => acts && new RegExp(`${name}[^}]*"reason\\\\?":\\\\?"`).test(seen));
      return [say(`Checkout has recovered. I ran: ${taken.map(({ name }) => name).join(', ') || 'no action'}.`)];
    }

    const { name, description, acts } = next;
    const args = acts ? { region: 'eu', reason: 'Checkout is failing.' } : { region: 'eu', minutes: 15 + step };
    const isSent = tools.some((tool) => tool.name === name);
    // What is left of a cleared listing breaks off before the end of its schema.
    const isListed = seen.split('\\n').some((line) => line.split(description)[1]?.includes('required'));
    // It searches before its first use of a tool, and again, by name, whenever the tool's listing is not in view.
    if (!isSent && !(searched.has(name) && isListed)) {
      const query = searched.has(name) ? name : name.replaceAll('_', ' ');
      searched.add(name);
      return call('search_tools', { query });
    }
    step++;
    return isSent ? call(name, args) : call('call_tool', { name, arguments: args });
  };
}
