import { toolContent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { agentWith, calls, shown, spy, text, told } from '../support/agents.ts';
import { outcomes, refusal } from '../support/runs.ts';

const MIB = 1024 * 1024;
const nested = (depth: number): string => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;
const ofBytes = (bytes: number): string => `{"a":"${'x'.repeat(bytes - 8)}"}`;
const image = (bytes: number) => toolContent([{ type: 'file', mediaType: 'image/png', data: new Uint8Array(bytes) }]);

test('metadata may have 16 KiB', async () => {
  const run = (bytes: number) => agentWith([], []).run('Hi.', { bindings: { metadata: JSON.parse(ofBytes(bytes)) } });
  expect((await run(16_384)).status).toBe('completed');
  expect(await refusal(run(16_385))).toMatchObject({ code: 'invalid_bindings', message: text('16384') });
});

test.each([
  ['4 MiB', ofBytes(4 * MIB), ofBytes(4 * MIB + 1)],
  ['64 levels', nested(64), nested(65)],
  ['64 levels', nested(64), nested(200_000)],
])('arguments past %s are refused to the model', async (limit, within, past) => {
  const agent = agentWith([spy('save')], [calls(['save', within], ['save', past])]);
  const result = await agent.run('Go.');
  expect([outcomes(result), told(agent)[1]]).toEqual([['ok', 'failed'], text(limit)]);
  expect((await agent.run('More.', { state: result.state })).status).toBe('completed');
});

test.each([1025, 5000])('of %i calls in one step, the first 1,024 run', async (count) => {
  const look = spy('look');
  const agent = agentWith([look], [calls(...Array(count).fill('look'))]);
  expect((await agent.run('Go.')).status).toBe('completed');
  expect([look.runs.length, told(agent)[1024]]).toEqual([1024, text('1024')]);
});

test('an agent may have 2,048 tools', () => {
  const tools = Array.from({ length: 2049 }, (_, index) => spy(`tool_${index}`));
  expect(agentWith(tools.slice(1), []).name).toBe('agent');
  expect(() => agentWith(tools, [])).toThrow(/limit of 2048/);
});

test('media past 5 MiB becomes a note', async () => {
  const shot = spy('shot', { execute: ({ bytes }) => image(bytes as number) });
  const agent = agentWith([shot], [calls(['shot', { bytes: 5 * MIB }], ['shot', { bytes: 5 * MIB + 1 }])]);
  await agent.run('Go.');
  expect(told(agent)).toMatchObject([[{ type: 'image-data' }], text('5 MiB')]);
});

test('a state or a prompt past 64 MiB is refused', async () => {
  const agent = agentWith([], []);
  const { state } = await agent.run('Hi.');
  const huge = 'x'.repeat(64 * MIB);
  for (const run of [
    agent.run(huge),
    agent.run('Hi.', { state: { ...state, inbox: [{ type: 'text', text: huge }] } }),
  ]) {
    expect(await refusal(run)).toMatchObject({ code: 'state_limit', message: text('64 MiB') });
  }
});

test('near 64 MiB and with no compaction, media becomes a note and new calls are refused, and the state can still be opened', async () => {
  const replies = [calls(...Array(10).fill('shot')), ...Array(4).fill(calls(['save', ofBytes(2 * MIB)]))];
  const model = functionModel(({ step }) => replies[step] ?? 'Done.');
  const agent = agentWith([spy('shot', { execute: () => image(5 * MIB) }), spy('save')], [], { model, context: false });
  const result = await agent.run('Go.');
  expect(result.status).toBe('completed');
  expect([told(agent)[9], told(agent).at(-1)]).toEqual([text('near its size limit'), text('near its size limit')]);
  expect(result.calls.at(-1)).toMatchObject({ outcome: 'failed', error: { code: 'call_refused' } });
  expect((await agent.run('Sum up.', { state: result.state })).status).toBe('completed');
});

test('saved state grows in line with the transcript, and holds no schema, instructions or snapshot', async () => {
  async function saved(steps: number): Promise<string> {
    const look = spy('look', { description: 'A DESCRIPTION' });
    const agent = agentWith([look], Array(steps).fill(calls('look')), { instructions: 'THE INSTRUCTIONS' });
    const { state } = await agent.run('Go.');
    expect(shown(agent)).toContain('THE INSTRUCTIONS');
    return JSON.stringify(state);
  }
  const [short, long] = [await saved(9), await saved(90)];
  expect(long.length).toBeLessThan(10.5 * short.length);
  expect(long).not.toMatch(/DESCRIPTION|INSTRUCTIONS|"properties"|xstate|"children"/);
});
