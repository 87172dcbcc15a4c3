import {
  type Agent,
  type AgentConfig,
  capability,
  createAgent,
  type Schema,
  type Tool,
  type ToolConfig,
  type ToolContext,
  tool,
} from 'runchart';
import { functionModel, type Reply, type Script, type ScriptedModel } from 'runchart/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { historyProblems } from './history.ts';

type Args = Record<string, unknown>;
export type ToolOptions = Partial<ToolConfig<z.ZodType<Args>, unknown>>;

export interface SpyTool extends Tool {
  /** The arguments and the context of each execution. */
  readonly runs: Args[];
  readonly contexts: ToolContext[];
}

const ANY_OBJECT = z.looseObject({});

/** A tool that records its executions, and returns `<name> done` unless it is given an `execute`. */
export function spy(name: string, options: Omit<ToolOptions, 'input'> & { input?: Schema } = {}): SpyTool {
  const runs: Args[] = [];
  const contexts: ToolContext[] = [];
  const { execute = () => `${name} done`, input = ANY_OBJECT } = options;
  const made = tool({
    name,
    description: `The ${name} tool.`,
    ...options,
    input: input as z.ZodType<Args>,
    execute(args, ctx) {
      runs.push(structuredClone(args));
      contexts.push(ctx);
      return execute(args, ctx);
    },
  });
  return { ...(made as Tool), runs, contexts };
}

export const throws = (thrown: unknown) => (): never => {
  throw thrown;
};

/** A reply that calls tools, each given as a name or as `[name, args, provider id]`. */
export const calls = (...list: (string | [tool: string, args: unknown, id?: string])[]) => ({
  calls: list.map((each) =>
    typeof each === 'string' ? { tool: each } : { tool: each[0], args: each[1], id: each[2] },
  ),
});

/** A model that gives the reply for each step and then `Done.`, and fails the test on a request that is not valid. */
export function scripted(replies: readonly (Reply | Script)[] | Script): ScriptedModel {
  return functionModel((request) => {
    expect.soft(historyProblems(request.messages)).toEqual([]);
    const reply = typeof replies === 'function' ? replies : (replies[request.step] ?? 'Done.');
    return typeof reply === 'function' ? reply(request) : reply;
  });
}

/** An agent whose tools have the ids `tool/app/<name>`. */
export function agentWith(
  tools: readonly Tool[],
  replies: readonly (Reply | Script)[] | Script,
  config: Partial<AgentConfig> = {},
): Agent<unknown> {
  const capabilities = [capability({ id: 'app', tools }), ...(config.capabilities ?? [])];
  return createAgent({ model: scripted(replies), ...config, capabilities });
}

export const requestsOf = (agent: Agent<unknown>) => (agent.config.model as ScriptedModel).requests;

/** The tool results in the latest request. */
export const told = (agent: Agent<unknown>) => (requestsOf(agent).at(-1)?.results ?? []).map(({ value }) => value);

/** The whole of the latest request's history, as text. */
export const shown = (agent: Agent<unknown>): string => JSON.stringify(requestsOf(agent).at(-1)?.messages);

export const text = (pattern: string | RegExp): string =>
  typeof pattern === 'string' ? expect.stringContaining(pattern) : expect.stringMatching(pattern);
