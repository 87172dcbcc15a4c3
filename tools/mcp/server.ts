import { type Capability, capability, type Deps, type RunContext, type Tool, toolset } from 'runchart';
import { checkConfig, checkHeaders, isShared, type McpConfig, type Strings } from './config.ts';
import { unavailable } from './failure.ts';
import { Session } from './session.ts';
import { offerMaker } from './tools.ts';

export interface McpServer extends Capability, AsyncDisposable {
  /** Ends every session and process of this server, for good. A client that the host gave stays connected. */
  close(): Promise<void>;
}

/** One Run's use of the server. */
interface Use {
  readonly session: Promise<Session>;
  tools?: readonly Tool[];
}

async function headersFor(config: McpConfig, ctx: RunContext): Promise<Strings | undefined> {
  if (!('url' in config)) return undefined;
  return typeof config.headers === 'function' ? checkHeaders(config, await config.headers(ctx)) : config.headers;
}

/**
 * The tools of an MCP server, as a capability for `capabilities` or `bindings.mcp`. It connects on first use.
 *
 * @example
 * const files = mcp({ id: 'files', command: 'mcp-server-filesystem', args: ['./notes'] });
 * await createAgent({ model, capabilities: [files] }).run('Summarize todo.md.');
 * await files.close();
 */
export function mcp(given: McpConfig): McpServer {
  checkConfig(given);
  const config = { ...given };
  const { id, instructions, deferred } = config;
  const sessions = new Set<Session>();
  const uses = new WeakMap<Deps, Use>();
  let shared: Session | undefined;
  let isClosed = false;

  async function open(ctx: RunContext): Promise<Session> {
    const headers = await headersFor(config, ctx);
    if (isClosed) throw unavailable(id, new Error('it has been closed'));
    const shares = isShared(config, ctx.deps.identity ?? ctx.deps.owner);
    if (shares && shared) return shared;
    const session = new Session(config, shares ? { headers } : { headers, deps: ctx.deps });
    sessions.add(session);
    if (shares) shared = session;
    else ctx.onEnd(() => session.close().then(() => sessions.delete(session)));
    return session;
  }

  /** `ctx.deps` is one object for the whole of a Run, recoveries included. */
  function useOf(ctx: RunContext): Use {
    const use = uses.get(ctx.deps) ?? { session: open(ctx) };
    uses.set(ctx.deps, use);
    return use;
  }

  // A tool holds no session: it finds that of the Run that calls it, so Runs can have the same compiled tools.
  const offerOf = offerMaker(config, async (tool, args, ctx) => (await useOf(ctx).session).call(tool, args, ctx));

  async function tools(ctx: RunContext): Promise<readonly Tool[]> {
    const use = useOf(ctx);
    const session = await use.session;
    let list: readonly unknown[];
    try {
      list = await session.tools();
    } catch (error) {
      // A Run that is under way goes on: the model has yet to hear what became of its calls.
      if (use.tools === undefined) throw unavailable(id, error);
      ctx.warn(unavailable(id, error).message);
      return use.tools;
    }
    const offer = offerOf(list);
    if (offer.tools !== use.tools) for (const warning of offer.warnings) ctx.warn(warning);
    use.tools = offer.tools;
    return offer.tools;
  }

  async function close(): Promise<void> {
    isClosed = true;
    await Promise.all([...sessions].map((session) => session.close()));
  }

  const toolsets = [toolset({ id: `mcp:${id}`, tools, perStep: true })];
  return Object.freeze({
    ...capability({ id, instructions, toolsets, deferred }),
    close,
    [Symbol.asyncDispose]: close,
  });
}
