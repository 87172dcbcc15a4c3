import { type AgentConfig, askUser, capability, createAgent, type Run, tool } from 'runchart';
import { type Inspector, type InspectorOptions, inspector } from 'runchart/inspect';
import { explore, functionModel } from 'runchart/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

export interface Wanted {
  readonly tool: string;
  readonly args: Record<string, unknown>;
}

export const refundOf = (amount: number, note?: string): Wanted => ({ tool: 'refund', args: { amount, note } });

/** An agent that makes the given calls and then answers. A refund asks first; one of 13 loses its connection. */
export function shop(calls: readonly Wanted[], config: Partial<Omit<AgentConfig, 'output' | 'validateOutput'>> = {}) {
  const refunded: number[] = [];
  const refund = tool({
    name: 'refund',
    description: 'Refund an amount.',
    input: z.object({ amount: z.int(), note: z.string().optional() }),
    managed: { id: 'billing/refund', effects: 'write', resources: () => ['account/main'] },
    execute({ amount }) {
      refunded.push(amount);
      if (amount === 13) throw new Error('socket hang up');
      return { refunded: amount };
    },
  });
  const echo = tool({
    name: 'echo',
    description: 'Repeat a text.',
    input: z.object({ text: z.string(), times: z.int().default(1) }),
    execute: ({ text, times }) => text.repeat(times),
  });
  const agent = createAgent({
    name: 'shop',
    model: functionModel(({ results }) => (results.length === 0 && calls.length > 0 ? { calls } : 'All done.')),
    ...config,
    capabilities: [capability({ id: 'shop', tools: [refund, echo, askUser] }), ...(config.capabilities ?? [])],
  });
  return { agent, refunded };
}

export function quietInspector(options?: InspectorOptions): Inspector {
  const made = inspector({ onListen() {}, ...options });
  onTestFinished(made.stop);
  return made;
}

export async function paused(run: Run<unknown>) {
  for await (const event of run) if (event.type === 'paused') return event.pending;
  throw new Error('The Run did not pause.');
}

export const failingReport = (invariant = 'nothing is refunded', plugins: AgentConfig['plugins'] = []) =>
  explore(shop([], { plugins }).agent, {
    prompt: 'Refund it.',
    replies: [[{ calls: [refundOf(500)] }], ['Done.']],
    results: { refund: [{ ok: true }] },
    faults: [],
    invariants: { [invariant]: ({ executions, result }) => result.status !== 'completed' || executions.length === 0 },
  });
