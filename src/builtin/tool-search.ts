// Deferred tools are reached through a fixed pair of tools, so finding one never changes what a provider has cached.
import { z } from 'zod';
import { isSameJson } from '../base/json.ts';
import {
  type Capability,
  capability,
  type ModelReply,
  type ModelRequest,
  type NextRequest,
} from '../define/capability.ts';
import type { RunContext } from '../define/context.ts';
import { type Tool, tool } from '../define/tool.ts';
import type { ToolDeclaration } from '../model/spec.ts';
import { CALL_TOOL, callTool, enveloped, opened } from './call-tool.ts';
import { rankTools } from './rank-tools.ts';

export const SEARCH_TOOL = 'search_tools';

const MAX_RESULTS = 5;
const MAX_REMEMBERED = 100;
const MAX_CARRIED_LENGTH = 12_000;
const MAX_KINDS = 50;

/** Names of tools, saved with the Thread. */
interface Saved {
  /** The latest first. */
  readonly found: readonly string[];
  /** Those of them that the model has called, which matter most after a compaction. */
  readonly used: readonly string[];
  /** Those that hooks took out of the latest request. */
  readonly hidden: readonly string[];
}

const savedIn = ({ deps }: RunContext): Saved => deps.state.get<Saved>() ?? { found: [], used: [], hidden: [] };

function save(ctx: RunContext, changes: Partial<Saved>): void {
  const saved = savedIn(ctx);
  const changed = { ...saved, ...changes };
  if (!isSameJson(saved, changed)) ctx.deps.state.set(changed);
}

const latestFirst = (latest: readonly string[], before: readonly string[]): string[] =>
  [...new Set([...latest, ...before])].slice(0, MAX_REMEMBERED);

function listing(tool: ToolDeclaration) {
  const { name, description, inputSchema } = tool as Extract<ToolDeclaration, { type: 'function' }>;
  return { name, description, inputSchema };
}

function search({ query }: { query: string }, ctx: RunContext) {
  const { found, hidden } = savedIn(ctx);
  const tools = rankTools(ctx.deps.deferredTools(), query)
    .filter(({ name }) => !hidden.includes(name))
    .slice(0, MAX_RESULTS)
    .map(listing);
  save(ctx, {
    found: latestFirst(
      tools.map(({ name }) => name),
      found,
    ),
  });
  return tools.length > 0 ? { tools } : { tools, note: 'No tool matches. Try other words, or another language.' };
}

const searchTool = (): Tool =>
  tool({
    name: SEARCH_TOOL,
    description: `Finds tools that are not in this list. Gives up to ${MAX_RESULTS}, best first, to call with ${CALL_TOOL}.`,
    input: z.object({ query: z.string().describe('A few words for what the tool should do, or its name.') }),
    idempotency: 'read-only',
    managed: { id: `runchart/${SEARCH_TOOL}`, effects: 'read' },
    execute: search,
  });

async function wrapRequest(request: ModelRequest, next: NextRequest, ctx: RunContext): Promise<ModelReply> {
  // A request such as a summary's offers no tools, which does not mean that they are hidden.
  if (request.purpose !== undefined) return next(request);
  const sent = new Set(request.tools.map(({ name }) => name));
  const hasEnvelope = sent.has(CALL_TOOL);
  const messages = hasEnvelope ? request.messages.map((message) => enveloped(message, sent)) : request.messages;
  const reply = await next({ ...request, messages });
  const offered = new Set(request.deferred.map(({ name }) => name));
  const content = hasEnvelope ? reply.content.map(opened) : reply.content;
  const called = content.flatMap((part) =>
    part.type === 'tool-call' && offered.has(part.toolName) ? part.toolName : [],
  );
  save(ctx, {
    used: latestFirst(called, savedIn(ctx).used),
    hidden: ctx.deps.deferredTools().flatMap(({ name }) => (offered.has(name) ? [] : name)),
  });
  return { ...reply, content };
}

/** The tools found so far: in full while they fit, those that were used first, and the others by name. */
function carry(ctx: RunContext): string | undefined {
  const { found, used, hidden } = savedIn(ctx);
  const tools = new Map(ctx.deps.deferredTools().map((each) => [each.name, each]));
  const [whole, named]: [string[], string[]] = [[], []];
  let room = MAX_CARRIED_LENGTH;
  for (const name of new Set([...used, ...found])) {
    const known = tools.get(name);
    if (known === undefined || hidden.includes(name)) continue;
    const text = JSON.stringify(listing(known));
    if (text.length > room) named.push(name);
    else {
      whole.push(text);
      room -= text.length;
    }
  }
  if (named.length > 0) whole.push(`Search for these by name to see their arguments: ${named.join(', ')}`);
  return whole.length > 0 ? [`Tools found so far, to call with ${CALL_TOOL}:`, ...whole].join('\n') : undefined;
}

let pair: readonly Tool[] | undefined;

/** `kinds` are the ids of the capabilities and toolsets whose tools are deferred. */
export function toolSearch(kinds: readonly string[]): Capability & { readonly instructions: string } {
  pair ??= [searchTool(), callTool()];
  const list = kinds.slice(0, MAX_KINDS).join(', ') + (kinds.length > MAX_KINDS ? ' and more' : '');
  const instructions =
    `You have more tools than are listed, of these kinds: ${list}. ` +
    `Find them with ${SEARCH_TOOL} before you conclude that something cannot be done, and call them with ${CALL_TOOL}.`;
  return { ...capability({ id: 'runchart:tool-search', tools: pair, wrapRequest, carry }), instructions };
}
