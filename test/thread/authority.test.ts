import { describe, expect, test } from 'vitest';
import { approvalText, voteText, withoutAuthority } from '../../src/thread/authority.ts';
import { areMet, describeQuorums, mayAnswer, votesOf } from '../../src/thread/quorum.ts';

const vote = (by?: string) => ({ type: 'approve', at: 1, by }) as const;
const asked = { for: 'approval', since: 0, shown: { objections: [] } } as const;
const [approval, edit] = [{ ...asked, answer: vote('ana') }, { amount: 9 }];

describe('a state from the host', () => {
  const core = { id: 'a', tool: 'pay', toolId: 'tool/pay', message: 1, part: 0 };
  const active = { ...core, phase: 'active' };
  const waiting = (wait: object) => ({ ...core, phase: 'waiting', waiting: wait });
  const started = (idempotency: string) => ({ started: { tries: 1, idempotency } });
  const body = { ...waiting({ for: 'step', since: 0 }), ...started('steps'), edit };
  const read = (call: object, vouched: string[] = [], more = {}) =>
    withoutAuthority({ calls: [call], subagents: {}, ...more } as never, (text) => vouched.includes(text));

  test.each([
    ['an approval and its edit', { ...active, approval, edit }, active],
    ['an answer that approves', { ...waiting(approval), edit }, waiting(asked)],
    ['votes', waiting({ ...asked, votes: [vote('ana')] }), waiting(asked)],
    ['the approval of a body, which keeps its arguments', { ...body, approval }, body],
    [
      'the right to repeat an edited try',
      { ...active, edit, ...started('key') },
      { ...active, edit, ...started('none') },
    ],
  ])('loses %s', (_, call, expected) => expect(read(call).calls).toEqual([expected]));

  test.each([
    ['a denial', waiting({ ...asked, answer: { type: 'deny', at: 1 } })],
    ['a wait for an event as it is', waiting({ for: 'event', since: 0, answer: { type: 'resolve', at: 1, value: 1 } })],
    ['what a client was handed', { ...waiting({ for: 'client', since: 0 }), approval, edit }],
    ['an edit that a second wait shows', { ...waiting({ ...asked, id: 'again' }), edit }],
    ['a call that has ended', { ...core, phase: 'ended', outcome: 'ok', approval, edit }],
  ])('keeps %s', (_, call) => expect(read(call).calls).toEqual([call]));

  test('keeps the votes and the approval of a body that this process took, and no other approval', () => {
    const votes = [vote('ana'), vote('eve')];
    expect(read(waiting({ ...asked, votes }), [voteText('a', votes[0])]).calls).toEqual([
      waiting({ ...asked, votes: [votes[0]] }),
    ]);
    const readVouched = (call) => read(call, [approvalText(call)]).calls[0];
    expect(readVouched({ ...body, approval })).toEqual({ ...body, approval });
    expect(readVouched({ ...active, approval })).toEqual(active);
    expect(readVouched({ ...body, waiting: approval, approval })).toEqual({ ...body, waiting: asked });
  });

  test('has a body ask its last question again, unless it asks another anyway or is being undone', () => {
    const step = (id: string, kind: string) => ({ ...core, id, step: { name: id, kind } });
    const ended = (id: string, kind: string, outcome = 'ok') => ({ ...step(id, kind), phase: 'ended', outcome });
    const steps = [ended('one', 'ask'), ended('two', 'ask'), ended('no', 'ask', 'denied'), ended('ship', 'work')];
    const stepsOf = (call: object, own: object[], vouched = []) => read(call, vouched, { bodies: { a: own } }).bodies.a;
    expect(stepsOf(body, steps)).toEqual(steps.with(1, { ...step('two', 'ask'), phase: 'active' }));
    expect(stepsOf(body, steps, steps.map(approvalText))).toEqual(steps);
    expect(stepsOf({ ...body, unwinding: {} }, steps)).toEqual(steps);
    const asking = [...steps, { ...step('three', 'ask'), phase: 'waiting', waiting: asked }];
    expect(stepsOf(body, asking)).toEqual(asking);
  });

  test('loses what was remembered', () =>
    expect(read(active, [], { remembered: [{}] })).not.toHaveProperty('remembered'));

  test('has no steps for a call whose id is a property of every object', () =>
    expect(read({ ...active, id: 'constructor' }, [], { bodies: {} }).bodies).toEqual({}));
});

describe('a quorum', () => {
  const [named, anyTwo] = [{ needs: 1, approvers: ['ana'] }, { needs: 2 }];

  test.each([
    [[], 'approve', undefined, true],
    [[named], 'approve', 'ana', true],
    [[named], 'approve', 'eve', false],
    [[named], 'deny', 'eve', false],
    [[anyTwo], 'approve', undefined, false],
    [[anyTwo], 'approve', 'eve', true],
    [[named, anyTwo], 'deny', undefined, true],
  ] as const)('of %j takes %s from %s: %s', (quorums, type, by, expected) =>
    expect(mayAnswer(quorums, { type, by })).toBe(expected),
  );

  test.each([
    [['ana', 'ben'], true],
    [['ana', 'ana'], false],
    [['ana', undefined], false],
    [['ben', 'cy'], false],
  ])('of two, with one of them named, is met by %j: %s', (names, expected) =>
    expect(areMet([named, anyTwo], names.map(vote))).toBe(expected),
  );

  test('counts no denial, and no vote from before an edit', () => {
    const votes = [vote('ben')];
    expect(votesOf({ ...approval, votes })).toEqual([vote('ben'), vote('ana')]);
    expect(votesOf({ ...asked, votes, answer: { ...vote('ana'), args: edit } })).toEqual([vote('ana')]);
    expect(votesOf({ ...asked, votes, answer: { type: 'deny', at: 1 } })).toEqual(votes);
  });

  test('is described by its largest need, its names and the votes so far', () => {
    expect(describeQuorums(asked)).toBeUndefined();
    expect(describeQuorums({ ...asked, quorums: [anyTwo] })).toEqual({ needs: 2, approvedBy: [] });
    expect(describeQuorums({ ...asked, quorums: [named, anyTwo], votes: [vote('ben')] })).toEqual({
      needs: 2,
      approvers: ['ana'],
      approvedBy: ['ben'],
    });
  });
});
