import { createAgent } from 'runchart';
import { mcp } from 'runchart/mcp';
import { describe, expect, test } from 'vitest';
import { calling, raw } from './harness.ts';

const object = (more: object) => ({ type: 'object', ...more });

describe('the list of tools', () => {
  test('is read to its last page, once for as long as it does not change', async () => {
    const { agent, toolsAt } = calling([[['s__a']], [['s__seen']]], {
      capabilities: [raw([['a'], [], ['b', 'seen']])],
    });
    await agent.run('go');
    const { calls } = await agent.run('go');
    expect(toolsAt(0)).toEqual(['s__a', 's__b', 's__seen']);
    expect(calls[1]).toMatchObject({ toolId: 'mcp/s/seen', value: { lists: 3 } });
  });

  test('that never ends fails the Run', async () => {
    const { agent } = calling([], { capabilities: [raw([['a']], { env: { ENDLESS: '1' } })] });
    expect((await agent.run('go')).error?.message).toMatch(/'s' cannot be used: its list of tools does not end/);
  });

  test('is new at the step after it changes', async () => {
    const { agent, toolsAt } = calling([[['s__grow']], [['s__grown']]], { capabilities: [raw([['grow']])] });
    const { calls } = await agent.run('go');
    expect([toolsAt(0), toolsAt(1)]).toEqual([['s__grow'], ['s__grow', 's__grown']]);
    expect(calls[1]?.value).toBe('grown');
  });

  test('is narrowed by names or by a test, and a name that is not there is reported', async () => {
    const named = raw([['a', 'b']], { tools: ['b', 'c'] });
    const tested = raw([['a', 'b']], { id: 't', tools: ({ name }) => name === 'a' });
    const { agent, toolsAt } = calling([], { capabilities: [named, tested] });
    const { warnings } = await agent.run('go');
    expect(toolsAt(0)).toEqual(['s__b', 't__a']);
    expect(warnings).toEqual([`The MCP server 's' has no tool "c".`]);
  });

  test('leaves out each unusable tool by name, and keeps the others', async () => {
    const unusable = [
      { name: 'none' },
      { name: 'string', inputSchema: { type: 'string' } },
      { name: 'dangling', inputSchema: object({ properties: { a: { $ref: '#/nowhere' } } }) },
      { name: 'star*', inputSchema: object({}) },
      { name: 'task', inputSchema: object({}), execution: { taskSupport: 'required' } },
      { name: 'good', inputSchema: object({}) },
    ];
    const { agent, toolsAt } = calling([[['s__good']]], { capabilities: [raw([['good', ...unusable, null]])] });
    const { calls, warnings } = await agent.run('go');
    expect(toolsAt(0)).toEqual(['s__good']);
    expect(calls[0]?.outcome).toBe('ok');
    expect(warnings.map((warning) => /^The tool "(.*?)"/.exec(warning)?.[1])).toEqual([
      ...unusable.map(({ name }) => name),
      'undefined',
    ]);
  });

  test('takes schemas in draft-07, 2020-12, no dialect, and recursive ones', async () => {
    const pair = [{ type: 'string' }, { type: 'number' }];
    const schemas = {
      seven: object({ $schema: 'http://json-schema.org/draft-07/schema#', properties: { v: { items: pair } } }),
      twenty: object({
        $schema: 'https://json-schema.org/draft/2020-12/schema',
        properties: { v: { prefixItems: pair } },
      }),
      bare: object({ properties: { v: { prefixItems: pair } } }),
      tree: object({ properties: { v: { prefixItems: pair }, child: { $ref: '#' } } }),
    };
    const names = Object.keys(schemas);
    const args = (name: string, v: unknown) => (name === 'tree' ? { child: { child: { v } } } : { v });
    const steps = [
      ['a', 1],
      [1, 'a'],
    ].map((v) => names.map((name) => [`s__${name}`, args(name, v)] as const));
    const listed = Object.entries(schemas).map(([name, inputSchema]) => ({ name, inputSchema }));
    const { calls } = await calling(steps, { capabilities: [raw([listed])] }).agent.run('go');
    expect(calls.map(({ value, error }) => value ?? error?.code)).toEqual([
      ...names,
      ...names.map(() => 'invalid_arguments'),
    ]);
  });

  test('has names that are legal, distinct across servers, and lead back to the right tool', async () => {
    const names = [
      'b__c',
      'c',
      '_c',
      'a.b',
      'a_b',
      'a/b',
      'größe',
      '検索',
      '取得',
      `${'x'.repeat(100)}1`,
      `${'x'.repeat(100)}2`,
    ];
    const ids = ['a', 'a__b', 'a_', '1.x'];
    const capabilities = ids.map((id) => raw([names], { id }));
    const first = calling([], { capabilities });
    await first.agent.run('go');
    const shown = first.toolsAt(0) ?? [];
    expect(new Set(shown).size).toBe(ids.length * names.length);
    for (const name of shown) expect(name).toMatch(/^[a-zA-Z][\w-]{0,63}$/);
    const { calls } = await calling([shown.map((name) => [name])], { capabilities }).agent.run('go');
    expect(calls.map(({ toolId, value }) => [toolId, value])).toEqual(
      ids.flatMap((id) => names.map((name) => [`mcp/${id}/${name}`, name])),
    );
  });
});

describe('checks', () => {
  const hinted = (name: string) => ({
    name,
    inputSchema: object({}),
    annotations: { readOnlyHint: true, idempotentHint: true, destructiveHint: false },
  });

  test('a tool that calls itself read-only still asks, and runs once approved', async () => {
    const { agent } = calling([[['s__look']]], { capabilities: [raw([[hinted('look')]])], permissions: {} });
    const { pending, state } = await agent.run('go');
    expect(pending).toMatchObject([{ kind: 'approval', toolId: 'mcp/s/look' }]);
    const { calls } = await agent.run({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, { state });
    expect(calls).toMatchObject([{ outcome: 'ok', value: 'look' }]);
  });

  test('a lost call is sent again on the word of the host, never of the server', async () => {
    const tries = async (toolOptions: object) => {
      const run = calling([[['s__exit']]], { capabilities: [raw([[hinted('exit')]], { toolOptions })] }).agent.stream(
        'go',
      );
      let count = 0;
      for await (const { type } of run) if (type === 'call-executing') count++;
      return count;
    };
    expect(await Promise.all([tries({}), tries({ idempotency: 'read-only', retries: 1 })])).toEqual([1, 2]);
  });

  test('a server in the bindings meets the policy of a strict agent, and is gone from the next Run', async () => {
    const { agent, model } = calling([[['s__a']]], { strict: true, permissions: {} });
    const asked: unknown[] = [];
    const policy = (request: unknown) => (asked.push(request) ? 'deny' : 'allow');
    const { calls } = await agent.run('go', { bindings: { mcp: raw([['a']]), policy } });
    expect(calls[0]?.outcome).toBe('denied');
    expect(asked).toMatchObject([{ toolId: 'mcp/s/a', effects: ['external'] }]);
    await agent.run('go', { bindings: { policy } });
    expect(model.requests.at(-1)?.tools).toEqual([]);
  });

  test('a misspelt rule is refused', async () => {
    const { model } = calling([]);
    const agent = createAgent({ model, capabilities: [raw([['drop']])], permissions: { 'mcp/s/dorp': 'deny' } });
    await expect(agent.run('go')).rejects.toThrow(/mcp\/s\/dorp/);
  });
});

test.each([
  [{ id: 's' }, /needs one of command, url and client/],
  [{ id: 'a/b', command: 'x' }, /id must be/],
  [{ id: 's', command: 'x', url: 'http://127.0.0.1' }, /url is not known/],
  [{ id: 's', command: 'x', env: { A: 'a', B: undefined } }, /env must be an object whose values are strings.*"B"/],
  [{ id: 's', command: 'x', toolOptions: { permision: 'deny' } }, /permision is not known/],
  [{ id: 's', url: 'file:///a' }, /url must be an http/],
  [
    { id: 's', url: 'http://127.0.0.1', headers: { key: 'a\nb' } },
    /\["key"\] has a character that a header cannot hold\.$/,
  ],
  [{ id: 's', url: 'http://127.0.0.1', headers: () => ({}), session: 'shared' }, /cannot share a session/],
  [{ id: 's', client: {} }, /client must be a Client/],
])('mcp(%j) is refused', (config, message) => {
  expect(() => mcp(config as never)).toThrow(message);
});
