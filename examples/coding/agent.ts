import { type Bindings, createAgent, type Model, ModelRetry, type Policy } from 'runchart';
import { environmentTools, sandboxEnvironment, shellReviewer } from 'runchart/environment';

export const TEST_COMMAND = 'node --test';

export const codingAgent = (model: Model, shellTimeoutMs = 60_000) =>
  createAgent({
    name: 'coder',
    model,
    instructions: `Make the tests pass by fixing the code. Run them with \`${TEST_COMMAND}\`. Then say what was wrong.`,
    capabilities: [environmentTools({ shellTimeoutMs })],
    // The model's word is not enough: the host runs the tests itself.
    async validateOutput(summary, { deps, signal }) {
      const command = `timeout ${shellTimeoutMs / 1000} ${TEST_COMMAND}`;
      const exitCode = await deps.environment?.exec?.(command, () => {}, signal);
      if (exitCode !== 0) throw new ModelRetry('The tests still fail, or do not end.');
      return summary;
    },
  });

/** `resources` holds canonical paths, so no other spelling of a test's path gets past this. */
const policy: Policy = ({ effects, resources }) =>
  !effects.includes('read') && resources.some((path) => path.endsWith('.test.js'))
    ? { decision: 'deny', reason: 'Fix the code, not the tests.' }
    : 'allow';

export const codingBindings = (root: string): Bindings => ({
  environment: sandboxEnvironment({ root }),
  policy,
  reviewer: shellReviewer({ allow: [TEST_COMMAND] }),
});
