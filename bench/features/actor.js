// A step whose calls all wait, and the ways in which a host then answers them.
import assert from 'node:assert/strict';
import { capability, memoryStore, subagent } from 'runchart';
import { agentFor } from '../libraries/runchart.js';
import { growth } from '../measure.js';
import { createScript } from '../script.js';
import { figure, printTable, times, verdict } from '../table.js';

const asking = (calls, store) => agentFor(createScript({ calls, approval: true }), { store });

/** Each call is a sub-agent, whose own call waits. */
function delegating(calls, store) {
  const script = createScript();
  const list = Array.from({ length: calls }, (_, id) => ({ id: `c${id}`, name: 'clerk', json: '{"prompt":"Go."}' }));
  script.reply = async (last) => (last === undefined ? { calls: list } : { deltas: ['Done.'] });
  const clerk = subagent({ name: 'clerk', description: 'Counts.', agent: asking(1) });
  const capabilities = [capability({ id: 'office', tools: [clerk] })];
  return agentFor(script, { store, capabilities, limits: { requests: Infinity } });
}

async function sendEach(agent) {
  const run = agent.start('Go.');
  for await (const event of run) {
    if (event.type === 'paused') for (const { id } of event.pending) run.send({ type: 'approve', id });
  }
  return run.result;
}

async function resume(agent) {
  const { pending, state } = await agent.run('Go.');
  return agent.run({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, { state });
}

const rows = [];
for (const [title, make, answer] of [
  ['Approved one by one through `send`', asking, sendEach],
  ['Approved together, in a new Run', asking, resume],
  ['Each inside a sub-agent, through `send`', delegating, sendEach],
]) {
  for (const store of [undefined, memoryStore()]) {
    const [small, large] = await growth(100, (calls) => {
      const agent = make(calls, store);
      return async () =>
        assert.equal((await answer(agent)).calls.filter(({ outcome }) => outcome === 'ok').length, calls);
    });
    const judged = [times(large / small), verdict(large <= 12 * small)];
    rows.push([title, store ? 'memory' : 'none', figure(small), figure(large), ...judged]);
  }
}
printTable(['Waiting calls', 'Store', 'CPU ms for 100', 'For 1,000', 'Growth', 'At most 12×'], rows);
