import { expect, test } from 'vitest';
import { calling, raw } from './harness.ts';

test.each(['capabilities', 'bindings'])('a deferred server in %s is searched as its list changes', async (place) => {
  const servers = [raw([['grow']], { deferred: true })];
  const { agent, toolsAt, seen } = calling(
    [
      [['call_tool', { name: 's__grow', arguments: {} }]],
      [['search_tools', { query: 'grown' }]],
      [['call_tool', { name: 's__grown', arguments: {} }]],
    ],
    place === 'capabilities' ? { capabilities: servers } : {},
  );
  const { calls } = await agent.run('go', place === 'bindings' ? { bindings: { mcp: servers } } : {});
  for (const step of [0, 3]) expect(toolsAt(step)).toEqual(['search_tools', 'call_tool']);
  expect(seen()[1]).toMatchObject({ tools: [{ name: 's__grown' }] });
  expect(calls[2]).toMatchObject({ toolId: 'mcp/s/grown', value: 'grown' });
});
