import { describeTransition } from '../../machines/index.ts';
import { capability, createAgent, plugin, tool } from '../../src/index.ts';
import { functionModel } from '../../src/testing/function-model.ts';

/** The transitions that both machines take when nothing goes wrong, found by running one call and then an answer. */
export async function mainPath(): Promise<Set<string>> {
  const taken = new Set<string>();
  const work = tool({ name: 'work', description: 'Does nothing.', input: { type: 'object' }, execute: () => 'done' });
  const agent = createAgent({
    model: functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'work', args: {} }] } : 'Done.')),
    capabilities: [capability({ id: 'main', tools: [work] })],
    // With something to close, the path is unbroken all the way to `completed`.
    plugins: [plugin({ id: 'closed', forRun() {}, close() {} })],
  });
  const result = await agent.run('Work.', {
    inspect(event) {
      if (event.type !== '@xstate.microstep') return;
      // Whether work counts as slow is a matter of timing, which must not show in a generated file.
      for (const { id, trigger } of event._transitions.map(describeTransition)) if (trigger !== 'slow') taken.add(id);
    },
  });
  result.outputOrThrow();
  return taken;
}
