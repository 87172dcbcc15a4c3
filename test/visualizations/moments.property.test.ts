import fc from 'fast-check';
import type { RunResult, Store } from 'runchart';
import { expect, test } from 'vitest';
import { fold } from '../../src/thread/fold.ts';
import { type Entry, viewOf } from '../../src/thread/view.ts';
import { History } from '../../visualizations/inspector/history.ts';
import { momentOf } from '../../visualizations/inspector/moment.ts';
import { type Item, WINDOW } from '../../visualizations/inspector/protocol.ts';
import type { Subject } from '../../visualizations/inspector/scene.ts';
import { sentOf } from '../../visualizations/inspector/sent.ts';
import { useTestClock } from '../support/clock.ts';
import { journalOf } from '../support/stores.ts';
import { agentIn, drive, nextInput, SEEDED, someWorld } from '../thread/worlds.ts';

useTestClock();

const callsIn = (view: readonly Entry[]): string[] =>
  view.flatMap((entry) =>
    entry.type === 'reply'
      ? entry.parts.flatMap((part) => (part.type === 'call' ? [part.tool, ...callsIn(part.subagent ?? [])] : []))
      : [],
  );

function itemsAt(subject: Subject, at: number): Item[] {
  const items: Item[] = [];
  for (let item = 0, count = 1; item < count; item += WINDOW) {
    const { transcript } = momentOf(subject, { at, item }, Date.now());
    for (const [offset, each] of transcript.items.entries()) items[transcript.from + offset] = each;
    count = transcript.count;
  }
  return items;
}

test('every moment of any journal can be drawn, and shows nothing that came later', async () => {
  let moments = 0;
  const property = fc.asyncProperty(someWorld, async (world) => {
    const { agent } = agentIn({ ...world, writeMs: world.writeMs ?? 0 });
    let result: RunResult<unknown> | undefined;
    for (const plan of world.runs) {
      const { input, state } = nextInput(plan, result);
      result = await drive(agent.stream(input, { state }), plan);
    }
    const entries = await journalOf(agent.config.store as Store, result?.threadId as string);
    const subject: Subject = {
      history: new History().following(entries),
      status: 'completed',
      isStored: true,
      sightings: new Map(),
    };
    for (let at = 1; at <= entries.length; at++, moments++) {
      const [items, past] = [itemsAt(subject, at), entries.slice(0, at)];
      const calls = items.filter((item) => item.kind === 'call');
      expect(calls.map(({ tool }) => tool)).toEqual(callsIn(viewOf(fold(undefined, 0, past))));
      expect(new Set(items.map(({ key }) => key)).size).toBe(items.length);
      const exchanges = items.flatMap((item) =>
        item.kind === 'request' ? [...item.others, item.answered ?? []].flat() : [],
      );
      expect(exchanges).toHaveLength(past.filter(({ type }) => type === 'request').length);
      expect(items.filter(({ kind }, index) => kind === 'run' && (items[index + 1]?.kind ?? 'run') === 'run')).toEqual(
        [],
      );

      const focus = calls.length > 0 ? { key: calls[at % calls.length].key, inside: at % 3 === 0 } : undefined;
      const { rows, elapsed } = momentOf(subject, { at, focus }, Date.now()).timeline;
      const spans = rows.items.flatMap((row) => row.spans);
      expect(spans.filter(({ start, end }) => !(start >= 0 && start <= end && end <= elapsed))).toEqual([]);
    }
    for (const seq of subject.history.requests.keys())
      expect(sentOf(subject, `request ${seq}`, 0).messages.count).toBeGreaterThan(0);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 60 });
  expect(moments).toBeGreaterThan(1000);
});
