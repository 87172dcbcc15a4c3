import { type Bindings, createAgent, type Model, ModelRetry, type PolicyFor } from 'runchart';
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
const policy: PolicyFor<ReturnType<typeof codingAgent>> = ({ effects, resources }) => {
  if (effects.every((effect) => effect === 'read')) return 'allow';
  if (resources.some((path) => path.endsWith('.test.js')))
    return { decision: 'deny', reason: 'Fix the code, not the tests.' };
  return effects.every((effect) => ['read', 'write', 'execute'].includes(effect)) ? 'allow' : 'ask';
};

export const codingBindings = (root: string): Bindings => ({
  environment: sandboxEnvironment({ root }),
  policy,
  reviewer: shellReviewer({ allow: [TEST_COMMAND] }),
});
