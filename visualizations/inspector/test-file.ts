import type { ThreadState } from '../../src/thread/format.ts';
import { visible } from '../wording.ts';

/** JSON is a JavaScript expression, except that a plain `__proto__` key would set the prototype. */
const literal = (value: unknown): string =>
  visible(JSON.stringify(value, null, 2)).replace(/^( *)"__proto__":/gm, '$1["__proto__"]:');

/** A vitest file that plays a Thread again under `explore`. */
export const testFileOf = (
  state: ThreadState,
): string => `// A recorded Thread as a path test. It holds the whole conversation, so read it before you share it.
import type { ThreadState } from 'runchart';
import { explore, scenarioFrom } from 'runchart/testing';
import { expect, test } from 'vitest';
// Point this at the module that exports the agent.
import agent from './agent.js';

test(${literal(`every path through Thread ${state.threadId} holds`)}, async () => {
  // Spread the scenario to add \`invariants\`, and the \`bindings\` that the agent needs.
  const report = await explore(agent, scenarioFrom(state));
  expect(report.failures).toEqual([]);
  expect(report.complete).toBe(true);
}, 120_000);

const state: ThreadState = ${literal(state)};
`;
