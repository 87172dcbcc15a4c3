import { subagent } from 'runchart';
import { explore } from 'runchart/testing';
import { expect, test } from 'vitest';
import { agentWith, calls } from '../support/agents.ts';

test('lists a sub-agent that really runs among the executions', async () => {
  const helper = subagent({ name: 'helper', description: 'Helps.', agent: agentWith([], []) });
  const { failures } = await explore(agentWith([helper], []), {
    replies: [[calls(['helper', { prompt: 'Help.' }])], ['Done.']],
    results: { helper: 'real' },
    subagents: { helper: { replies: [['Helped.']] } },
    faults: [],
    invariants: { 'nothing runs unapproved': ({ executions }) => executions.every(({ approved }) => approved) },
  });
  expect(failures.map(({ invariant }) => invariant)).toEqual(['nothing runs unapproved']);
});
