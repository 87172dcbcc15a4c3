import { join } from 'node:path';
import { type AgentConfig, createAgent } from 'runchart';
import { type McpConfig, mcp, type StdioConfig } from 'runchart/mcp';
import { functionModel } from 'runchart/testing';
import { onTestFinished } from 'vitest';

export type Step = readonly (readonly [tool: string, args?: unknown])[];

/** A server that is closed when the test ends. */
export function server(config: McpConfig) {
  const made = mcp(config);
  onTestFinished(() => made.close());
  return made;
}

/** An agent whose model makes the given calls, step by step, and may call every MCP tool. */
export function calling(steps: readonly Step[], config: Partial<AgentConfig> = {}) {
  const model = functionModel(({ step }) => {
    const calls = steps[step]?.map(([tool, args = {}]) => ({ tool, args }));
    return calls ? { calls } : 'done';
  });
  return {
    model,
    agent: createAgent({ model, permissions: { 'mcp/*': 'allow' }, ...config }),
    toolsAt: (step: number) => model.requests[step]?.tools.map(({ name }) => name),
    seen: () => model.requests.at(-1)?.results.map(({ value }) => value) ?? [],
  };
}

export function isAlive(pid: unknown): boolean {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

export const rawConfig = (pages: readonly unknown[][]): StdioConfig => ({
  id: 's',
  command: process.execPath,
  args: [join(import.meta.dirname, 'raw-server.mjs'), JSON.stringify(pages)],
});

export const raw = (pages: readonly unknown[][], more: Partial<StdioConfig> = {}) =>
  server({ ...rawConfig(pages), ...more });
