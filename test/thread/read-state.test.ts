import fc from 'fast-check';
import { askUser, forkState, RunchartError, subagent, type ThreadState, type Tool, toolContent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { agentWith, calls, requestsOf, spy, text, throws } from '../support/agents.ts';
import { historyProblems } from '../support/history.ts';
import { approve, refusal, resume, viaJson } from '../support/runs.ts';
import { damaged, seeded, someDamages } from './damage.ts';

const ask = spy('ask', { permission: 'ask' });
const tools = [
  ask,
  askUser as Tool,
  spy('lost', { idempotency: 'key', retries: 0, execute: throws(new Error('reset')) }),
  spy('shot', {
    execute(_, ctx) {
      ctx.deps.state.set({ shots: 1 });
      return toolContent([{ type: 'file', mediaType: 'image/png', data: 'AAAA' }]);
    },
  }),
  subagent({ name: 'delegate', description: 'Delegate.', agent: agentWith([ask], [calls('ask')]) }) as Tool,
];

/** A state with some of everything: a closed step, an open one, an edit, an unknown outcome and a sub-agent. */
async function richState(): Promise<ThreadState> {
  const open = calls('shot', 'ask', ['ask_user', { question: 'Why?' }], ['delegate', { prompt: 'Go.' }], 'nothing');
  const agent = agentWith(tools, [{ reasoning: 'Hm.', ...calls('shot', 'lost', 'ask') }, open]);
  const paused = await agent.run('Go.');
  return viaJson((await resume(agent, paused, [approve(paused.pending[0], { args: { n: 1 } })])).state);
}

test.each<[string, (state: ThreadState) => unknown, string]>([
  ['JSON text', (state) => JSON.stringify(state), 'parsed'],
  ['a whole result', (state) => ({ state }), 'not a runchart state'],
  ['null', () => null, 'not a runchart state'],
  ['a newer format', (state) => ({ ...state, version: 3, messages: 'new' }), 'Upgrade runchart'],
  ['a missing field', (state) => ({ ...state, usage: undefined }), 'usage'],
  ['trimmed messages', (state) => ({ ...state, messages: state.messages.slice(2) }), 'damaged'],
  ['a cycle', (state) => Object.assign(state, { self: state }), 'not JSON'],
])('%s is refused as a state, saying why', async (_, damage, why) => {
  const run = agentWith(tools, []).run('Hi.', { state: damage(await richState()) as ThreadState });
  expect(await refusal(run)).toMatchObject({ code: 'invalid_state', message: text(why) });
});

test('a damaged state gives a clear error or a Thread that works, and approves nothing', async () => {
  let usable = 0;
  const property = fc.asyncProperty(someDamages, fc.boolean(), async (damages, prompts) => {
    const state = damaged(await richState(), damages);
    const approved = ask.runs.length;
    const agent = agentWith(tools, [], { model: functionModel(() => 'Done.') });
    try {
      const result = await agent.run(prompts ? 'Hi.' : { answers: [] }, { state, owner: state.owner });
      expect(result.error?.code).not.toBe('internal');
      expect((await agent.run('Hi.', { state: forkState(result.state), owner: state.owner })).status).toBe('completed');
      usable++;
    } catch (error) {
      // Only the damaged state may be refused: what a Run made of it must open again.
      if (!(error instanceof RunchartError) || error.code === 'internal' || requestsOf(agent).length > 0) throw error;
    }
    const problems = requestsOf(agent).flatMap(({ messages }) => historyProblems(messages));
    // Text is the holder's to change, so only the pairing of calls and results is judged.
    expect(problems.filter((problem) => /should answer|no results|repeated/.test(problem))).toEqual([]);
    expect(ask.runs).toHaveLength(approved);
  });
  await fc.assert(property, seeded(150));
  expect(usable).toBeGreaterThan(20);
});
