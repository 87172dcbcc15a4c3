// Tools that do their work in a thread or a process of their own.
import { createAgent } from 'runchart';
import { documentTools, localConverter } from 'runchart/documents';
import { environmentTools, localEnvironment } from 'runchart/environment';
import { functionModel } from 'runchart/testing';

const calls = [
  { tool: 'search_files', args: { pattern: 'Refunds' } },
  { tool: 'read_document', args: { path: 'terms.html' } },
];

export async function readFiles(root) {
  const agent = createAgent({
    model: functionModel(({ step }) => (step === 0 ? { calls } : 'Done.')),
    capabilities: [environmentTools(), documentTools()],
  });
  const bindings = {
    environment: localEnvironment({ root }),
    documentConverter: localConverter(),
    policy: () => 'allow',
  };
  return (await agent.run('What are the terms?', { bindings })).calls;
}
