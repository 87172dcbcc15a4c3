import fc from 'fast-check';
import { createAgent, type RunInput, type RunResult, tool, toolContent } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { cachedPartOf, host, hostNames } from './hosts.ts';
import { restored, weather, withTools } from './providers.ts';

const look = tool({
  name: 'look',
  description: 'Looks.',
  input: z.union([z.object({ at: z.string() }), z.object({ around: z.boolean() })]),
  idempotency: 'read-only',
  execute: () => toolContent([{ type: 'file', mediaType: 'image/png', data: 'iVBORw0KGgo=' }]),
});

const call = fc.constantFrom<readonly [string, object]>(
  ['weather', { city: 'Oslo' }],
  ['look', { at: 'sky' }],
  ['look', { around: true }],
  ['missing', {}],
);
const turn = fc.record({ calls: fc.array(call, { maxLength: 3 }), thinks: fc.boolean(), searches: fc.boolean() });
const visit = fc.record({
  name: fc.constantFrom(...hostNames),
  turns: fc.array(turn, { maxLength: 2 }),
  onPause: fc.constantFrom('approve', 'edit', 'deny', 'prompt'),
});

function inputAfter(last: RunResult<unknown> | undefined, onPause: string): RunInput {
  if (last?.status !== 'suspended' || onPause === 'prompt') return 'Go on.';
  return {
    answers: last.pending.map(({ id }) =>
      onPause === 'deny'
        ? { type: 'deny', id }
        : { type: 'approve', id, ...(onPause === 'edit' && { args: { city: 'Lima' } }) },
    ),
  };
}

test('any Thread moves between all providers, and each request extends the last one to that provider', async () => {
  const hosts = await Promise.all(hostNames.map((name) => host(name)));
  const config = { instructions: 'Be brief.', retries: { tools: 50 }, ...withTools(weather('ask').tool, look) };
  const moves = new Set<string>();

  const property = fc.asyncProperty(fc.array(visit, { minLength: 4, maxLength: 8 }), async (visits) => {
    for (const { requests, refusals } of hosts) requests.length = refusals.length = 0;
    let last: RunResult<unknown> | undefined;
    for (const [at, { name, turns, onPause }] of visits.entries()) {
      const here = hosts[hostNames.indexOf(name)] as (typeof hosts)[number];
      here.turns.splice(0, Infinity, ...turns);
      const result = await createAgent({ model: here.model, ...config }).run(
        inputAfter(last, onPause),
        last && restored(last),
      );
      expect(result.error).toBeUndefined();
      const kept = last?.state.messages ?? [];
      expect(result.state.messages.slice(0, kept.length)).toEqual(kept);
      if (at > 0) moves.add(`${visits[at - 1]?.name} to ${name}`);
      last = result;
    }
    for (const [index, { requests, refusals }] of hosts.entries()) {
      // Reasoning without a signature might be Mistral's own, so it is left out only once it has been refused.
      const mended = hostNames[index] === 'mistral' ? refusals.filter((each) => each.startsWith('Thinking')) : [];
      expect(refusals).toEqual(mended);
      if (mended.length > 0) continue;
      const texts = requests.map(cachedPartOf);
      for (const [at, text] of texts.slice(0, -1).entries()) expect(texts[at + 1]?.slice(0, text.length)).toBe(text);
    }
  });
  await fc.assert(property, { seed: 2027, numRuns: 80, endOnFailure: true });
  expect(moves.size).toBe(hostNames.length ** 2);
});
