import { z } from 'zod';

/**
 * What the model and the tools do, the same for every library: `steps` steps of `calls` calls to `increment`, then
 * a text in `deltas` pieces. Each reply is worked out from the last tool result alone. So the model keeps nothing,
 * costs the same at every step, and gives the right text only if each step's results came back to it, in order.
 */
export function createScript({ steps = 1, calls = 1, tools = 1, deltas = 1, stream = false, approval = false } = {}) {
  const total = steps * calls;
  const padding = Array.from({ length: deltas - 1 }, (_, index) => ` w${index % 100}`);
  const counts = { requests: 0, executions: 0, pauses: 0, deltas: 0 };
  const expected = `Reached ${total}.${padding.join('')}`;

  const script = {
    stream,
    approval,
    counts,
    expected,
    instructions: 'You count with the tools that you have.',
    prompt: 'Count as far as you can.',
    maxRequests: steps + 2,
    /** Set it to make the model wait: it takes whether the reply is the last one, and returns a promise. */
    wait: undefined,

    tools: Array.from({ length: tools }, (_, index) => ({
      name: index === 0 ? 'increment' : `increment_${index}`,
      description: 'Return the supplied integer plus one.',
      input: z.object({ value: z.int(), label: z.string() }),
      execute: async ({ value }) => {
        counts.executions++;
        return value + 1;
      },
    })),

    /** Returns `{ calls }` or `{ deltas }`. */
    async reply(lastResult = 0) {
      counts.requests++;
      const reached = Number(lastResult);
      if (Number.isNaN(reached)) throw new Error(`The model got a result that no tool gave: ${lastResult}`);
      if (script.wait) await script.wait(reached >= total);
      if (reached >= total) return { deltas: [`Reached ${reached}.`].concat(padding) };
      return {
        calls: Array.from({ length: calls }, (_, index) => ({
          id: `call_${reached + index}`,
          name: 'increment',
          json: `{"value":${reached + index},"label":"next"}`,
        })),
      };
    },

    /** What a streaming client does with each piece of text. */
    append(text, delta) {
      if (delta) counts.deltas++;
      return text + delta;
    },

    checkOutput(output) {
      if (output !== expected) throw new Error(`The output is wrong: ${String(output).slice(0, 200)}`);
    },

    checkCounts(runs) {
      const perRun = { requests: steps + 1, executions: total, pauses: Number(approval), deltas: stream ? deltas : 0 };
      for (const [name, count] of Object.entries(perRun)) {
        if (counts[name] !== count * runs) throw new Error(`Expected ${count * runs} ${name}, got ${counts[name]}.`);
      }
    },
  };
  return script;
}
