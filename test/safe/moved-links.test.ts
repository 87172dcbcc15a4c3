import { existsSync, symlinkSync, unlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { text } from '../support/agents.ts';
import { approve, outcomes, resume } from '../support/runs.ts';
import { agentMaking, scratch } from '../tools/environment/scratch.ts';

const path = 'current/config';

describe.each([
  { tool: 'write_file', args: { path, content: 'new' }, after: 'new' },
  { tool: 'edit_file', args: { path, old_text: 'old', new_text: 'new' }, after: 'new' },
  { tool: 'delete_file', args: { path }, after: undefined },
])('$tool through a link', ({ tool, args, after }) => {
  function site() {
    const { environment, at, read } = scratch({ 'staging/config': 'old', 'prod/config': 'old' });
    symlinkSync('staging', at('current'));
    return {
      agent: agentMaking([{ tool, args }]).agent,
      environment,
      move() {
        unlinkSync(at('current'));
        symlinkSync('prod', at('current'));
      },
      configs: () => ['staging/config', 'prod/config'].map((file) => (existsSync(at(file)) ? read(file) : undefined)),
    };
  }

  test('waits again if the link moved after it was shown', async () => {
    const { agent, environment, move, configs } = site();
    const options = { bindings: { environment } };
    const paused = await agent.run('Go.', options);
    move();

    const again = await resume(agent, paused, [approve(paused.pending[0])], options);
    expect([again.status, configs()]).toEqual(['suspended', ['old', 'old']]);
    expect(paused.pending).toMatchObject([{ resources: [text(/staging\/config$/)] }]);
    expect(again.pending).toMatchObject([{ resources: [text(/prod\/config$/)] }]);

    const last = await resume(agent, again, [approve(again.pending[0])], options);
    expect([outcomes(last), configs()]).toEqual([['ok'], ['old', after]]);
  });

  test('leaves the new target alone if the link moves during the last check', async () => {
    const { agent, environment, move, configs } = site();
    const paused = await agent.run('Go.', { bindings: { environment, reviewer: () => 'allow' } });
    let moved = false;
    const reviewer = () => {
      move();
      moved = true;
      return 'allow' as const;
    };
    await resume(agent, paused, [approve(paused.pending[0])], { bindings: { environment, reviewer } });
    expect([moved, configs()[1]]).toEqual([true, 'old']);
  });
});
