import { capability, createAgent, memoryStore, tool } from '../../src/index.ts';
import { transitionsIn } from '../../src/runtime/xstate/watch.ts';
import { functionModel } from '../../src/testing/function-model.ts';

/** The transitions that both machines take when nothing goes wrong, found by running one call and then an answer. */
export async function mainPath(): Promise<Set<string>> {
  const taken = new Set<string>();
  const work = tool({ name: 'work', description: 'Does nothing.', input: { type: 'object' }, execute: () => 'done' });
  const agent = createAgent({
    model: functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'work', args: {} }] } : 'Done.')),
    capabilities: [capability({ id: 'main', tools: [work] })],
    // With a store, the path shows the intent being saved before the tool runs.
    store: memoryStore(),
  });
  const result = await agent.run('Work.', {
    inspect(event) {
      for (const { transition } of transitionsIn(event)) taken.add(transition.id);
    },
  });
  result.outputOrThrow();
  return taken;
}
