import type { CallToolResult, Tool as ServerTool } from '@modelcontextprotocol/client';
import { type JsonSchema, RunchartError, type Tool, type ToolContext, tool } from 'runchart';
import { z } from 'zod';
import { checkToolOptions, type McpConfig } from './config.ts';
import { Forbidden } from './list.ts';
import { toolName } from './names.ts';
import { valueFrom } from './result.ts';

/** Enough for the tools of several tenants to stay compiled, and a bound for a server whose schemas never repeat. */
const MAX_SCHEMAS = 4096;

/** What has to hold before the host's callbacks see a tool. */
const LISTED = z.looseObject({ name: z.string().min(1), inputSchema: z.looseObject({}) });

export interface Offer {
  readonly tools: readonly Tool[];
  readonly warnings: readonly string[];
}

type Call = (tool: ServerTool, args: Record<string, unknown>, ctx: ToolContext) => Promise<CallToolResult>;

const quoted = (name: unknown): string => JSON.stringify(String(name).slice(0, 200));

/** Returns a function that turns a server's list into tools, and gives the same Offer for an equal list. */
export function offerMaker(config: McpConfig, call: Call): (list: readonly unknown[]) => Offer {
  const { id, tools: wanted, toolOptions } = config;
  const offers = new WeakMap<object, Offer>();
  const schemas = new Map<string, JsonSchema>();
  let last: { readonly json: string; readonly offer: Offer } | undefined;

  /** A schema is compiled once for each object, so equal schemas are made one object. */
  function interned(schema: JsonSchema): JsonSchema {
    const json = JSON.stringify(schema);
    if (schemas.size >= MAX_SCHEMAS) schemas.clear();
    if (!schemas.has(json)) schemas.set(json, schema);
    return schemas.get(json) as JsonSchema;
  }

  /** The tool, or why there can be none. */
  function toolOf(listed: ServerTool): Tool | string {
    if (listed.execution?.taskSupport === 'required') return 'It can only be run as a task.';
    const options = checkToolOptions(config, typeof toolOptions === 'function' ? toolOptions(listed) : toolOptions);
    const { errors: _, ...traits } = options;
    try {
      return tool({
        ...traits,
        name: toolName(id, listed.name),
        description: listed.description ?? listed.title ?? '',
        input: interned(listed.inputSchema),
        managed: { id: `mcp/${id}/${listed.name}`, effects: 'external' },
        execute: async (args, ctx) => valueFrom(await call(listed, args, ctx), options),
      });
    } catch (error) {
      return error instanceof RunchartError ? error.message : 'Its schema cannot be read.';
    }
  }

  function make(list: readonly unknown[]): Offer {
    const tools: Tool[] = [];
    const warnings: string[] = [];
    const names = new Set<string>();
    for (const entry of list) {
      const listed = Object(entry) as ServerTool;
      if (typeof wanted === 'object' && !wanted.includes(listed.name)) continue;
      let made: Tool | string;
      if (entry instanceof Forbidden) made = entry.reason;
      else if (!LISTED.safeParse(entry).success) made = 'It needs a name, and an object as its inputSchema.';
      else if (typeof wanted === 'function' && !wanted(listed)) continue;
      else made = names.has(listed.name) ? 'An earlier tool has that name.' : toolOf(listed);
      names.add(listed.name);
      if (typeof made !== 'string') tools.push(made);
      else warnings.push(`The tool ${quoted(listed.name)} of MCP server '${id}' was left out. ${made}`);
    }
    for (const name of typeof wanted === 'object' ? wanted : []) {
      if (!names.has(name)) warnings.push(`The MCP server '${id}' has no tool ${quoted(name)}.`);
    }
    return { tools, warnings };
  }

  return (list) => {
    const known = offers.get(list);
    if (known) return known;
    const json = JSON.stringify(list);
    if (last?.json !== json) last = { json, offer: make(list) };
    offers.set(list, last.offer);
    return last.offer;
  };
}
