import { type ContextOptions, capability, createAgent, type Model, tool } from 'runchart';
import { OPERATIONS, SYSTEMS } from './operations.ts';

export const INSTRUCTIONS = 'You are on call. Find the cause before you change anything, and report what you changed.';

/** Caching and compaction need no option. */
export const onCallAgent = (
  model: Model,
  perform: (operation: string, args: object) => string,
  context?: ContextOptions,
) =>
  createAgent({
    name: 'on-call',
    model,
    instructions: INSTRUCTIONS,
    context,
    prices: 'list',
    limits: { requests: 400, cost: 25 },
    capabilities: SYSTEMS.map((id) =>
      capability({
        id,
        // The model is sent none of these tools. It searches for the ones that it needs.
        deferred: true,
        tools: OPERATIONS.filter(({ system }) => system === id).map(({ name, description, input, acts }) =>
          tool({
            name,
            description,
            input,
            // The calls of every other tool are listed for the model after a compaction.
            idempotency: acts ? undefined : 'read-only',
            execute: (args) => perform(name, args),
          }),
        ),
      }),
    ),
  });
