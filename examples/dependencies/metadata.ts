// Plain data about the request, such as a locale: tools read it from `ctx.deps.metadata`. It authorizes nothing.
import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const formatNumber = tool({
  name: 'format_number',
  description: "Write a number the way the user's locale does.",
  input: z.object({ value: z.number() }),
  idempotency: 'read-only',
  execute: ({ value }, ctx) => value.toLocaleString(String(ctx.deps.metadata.locale ?? 'en-US')),
});

const agent = createAgent({
  model: functionModel(({ results: [total] }) =>
    total ? `Total: ${total.value}` : { calls: [{ tool: 'format_number', args: { value: 1234.5 } }] },
  ),
  capabilities: [capability({ id: 'format', tools: [formatNumber] })],
});

for (const locale of ['en-US', 'de-DE']) {
  console.log((await agent.run('What is the total?', { bindings: { metadata: { locale } } })).outputOrThrow());
}
