import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { foldJournal, type JournalEntry, type Run, type RunResult, type Store, type ThreadState } from 'runchart';
import { expect, test } from 'vitest';
import { runOf } from '../../machines/effects.ts';
import type { LiveRun } from '../../src/runtime/live/live.ts';
import { useTestClock } from '../support/clock.ts';
import { viaJson } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';
import { agentIn, drive, nextInput, SEEDED, someWorld } from './worlds.ts';

useTestClock();

/** `exportState` would add the intents of the calls that may yet start. */
const threadOf = ({ actor }: Run<unknown>) => (runOf(actor.system) as LiveRun).workspace.thread;

const withoutMarks = ({ stored: _, unsaved: __, ...state }: ThreadState) => viaJson(state);

test('at every transition of either machine, the live Thread is the fold of its journal so far', async () => {
  const types = new Set<string>();
  let compared = 0;
  const property = fc.asyncProperty(someWorld, async (world) => {
    const { agent } = agentIn({ ...world, writeMs: world.writeMs ?? 0 });
    const store = agent.config.store as Store;
    let result: RunResult<unknown> | undefined;
    for (const plan of world.runs) {
      const { input, state } = nextInput(plan, result);
      const before = state ? await journalOf(store, state.threadId) : [];
      const live: object[] = [];
      const run = agent.stream(input, { state });
      run.actor.system.inspect(({ type }) => {
        if (type === '@xstate.microstep' && !run.actor.getSnapshot().matches('preparing'))
          live.push(withoutMarks(threadOf(run).export()));
      });
      result = await drive(run, plan);

      const entries: JournalEntry[] = await journalOf(store, result.threadId);
      expect(entries.slice(0, before.length), 'nothing is rewritten').toEqual(before);
      expect(entries.map(({ seq }) => seq)).toEqual(entries.map((_, index) => index + 1));
      if (entries.length === 0) continue;
      let count = Math.max(before.length, 1);
      for (const state of live) {
        while (count <= entries.length && !isDeepStrictEqual(withoutMarks(foldJournal(entries.slice(0, count))), state))
          count++;
        expect(count, 'some later part of the journal gives this state').toBeLessThanOrEqual(entries.length);
        compared++;
      }
      expect(foldJournal(entries)).toEqual(result.state);
      for (const { type } of entries) types.add(type);
    }
  });
  await fc.assert(property, SEEDED);
  expect(compared).toBeGreaterThan(20 * SEEDED.numRuns);
  expect([...types]).toEqual(expect.arrayContaining(['imported', 'answer', 'intent', 'subagent', 'turn-stopped']));
});
