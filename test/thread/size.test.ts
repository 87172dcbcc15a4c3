import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonBound, jsonBytes } from '../../src/base/json.ts';
import { apply } from '../../src/thread/apply.ts';
import { Thread } from '../../src/thread/thread.ts';
import { agentWith, calls, spy } from '../support/agents.ts';

const MIB = 2 ** 20;

test('a bound is never under the size of the JSON, and is finite only for a value that JSON gives back', () => {
  const anyText = fc.oneof(fc.string(), fc.string({ unit: fc.nat(0xffff).map((code) => String.fromCharCode(code)) }));
  const values = fc.oneof(
    fc.jsonValue(),
    fc.anything({ key: anyText, withDate: true, withSparseArray: true }),
    anyText,
  );
  let finite = 0;
  fc.assert(
    fc.property(values, (value) => {
      const bound = jsonBound(value, 64);
      if (bound === Infinity) return;
      finite++;
      expect(bound).toBeGreaterThanOrEqual(jsonBytes(value));
      expect(JSON.stringify(value)).not.toMatch(/(?<!\\)\\ud[89a-f]/);
      expect(JSON.parse(JSON.stringify(value))).toEqual(value);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(finite).toBeGreaterThan(500);
});

test('an estimate refuses nothing that fits, however often a value was replaced', () => {
  const thread = new Thread('thread');
  const { size } = thread;
  const set = (value) => apply(thread, { type: 'state', namespace: { id: 'notes', version: 1, value } });
  const value = 'x'.repeat(MIB);
  for (let count = 0; count < 100; count++) set(value);
  expect(size.fits('y'.repeat(58 * MIB))).toBe(true);
  expect(size.fits('y'.repeat(59 * MIB))).toBe(false);
  set('');
  expect(size.fits('y'.repeat(59 * MIB))).toBe(true);
});

test('a Run works on its own copy of a state, and reads one that is not plain as JSON would', async () => {
  const agent = agentWith([spy('look')], [calls(['look', { at: 'this' }])]);
  const { state } = await agent.run('Go.');
  const given = JSON.parse(JSON.stringify(state));
  const running = agent.run('More.', { state: given });
  given.messages[1].content[0].input.at = 'that';
  expect((await running).state.messages.slice(0, 4)).toEqual(state.messages);

  given.messages[1].content[0].input = { at: new Date(0), half: '\ud800', gone: undefined };
  const { messages } = (await agent.run('More.', { state: given })).state;
  expect(messages[1].content[0].input).toStrictEqual({ at: '1970-01-01T00:00:00.000Z', half: '\ufffd' });
});

test('what sub-agents and their calls add is counted in full, and not by much more', () => {
  const thread = new Thread('thread');
  const result = { output: { type: 'error-text', value: 'No.' }, bytes: 3, correctable: true };
  const step = (ids, more, within = {}) => {
    const content = ids.map((id) => ({ type: 'tool-call', toolCallId: id, toolName: id, input: {} }));
    const calls = ids.map((id, part) => ({ id, tool: id, toolId: id, part }));
    apply(thread, { type: 'reply', content, calls, finish: 'stop', ...within });
    ids.forEach(more);
    for (const id of ids) apply(thread, { type: 'result', id, outcome: 'failed', result });
    apply(thread, { type: 'step-end', ...within });
  };
  const idsOf = (prefix, length) => Array.from({ length }, (_, index) => `call_${prefix}_${index}`.padEnd(33, 'x'));
  for (const round of [0, 1]) {
    step(idsOf(round, 5000), (id, index) => {
      apply(thread, { type: 'subagent', id });
      if (index % 500 === 0) step(idsOf(`${round}_${index}`, 1000), () => {}, { in: id });
    });
    const estimated = thread.size.atMost;
    const counted = 60 * MIB - thread.size.room;
    expect(estimated).toBeGreaterThan(jsonBytes(thread.export()));
    expect(counted / jsonBytes(thread.export())).toSatisfy((ratio) => ratio > 1 && ratio < 1.3);
  }
});
