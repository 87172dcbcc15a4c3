import type { Client, ElicitRequestParams, ElicitResult, Tool as ServerTool } from '@modelcontextprotocol/client';
import {
  type Check,
  checkOptions,
  type Deps,
  type Instructions,
  is,
  type RunContext,
  RunchartError,
  type Shape,
  type Tool,
} from 'runchart';

export type Strings = { readonly [name: string]: string };

/** What the host knows about a server's tool. Nothing is taken from the server's own hints. */
export interface McpToolOptions extends Pick<Tool, 'permission' | 'timeoutMs' | 'retries' | 'exclusive' | 'result'> {
  /** MCP has no place for an idempotency key, so there is no `'key'`. */
  readonly idempotency?: 'none' | 'read-only';
  /**
   * How a call that acts ends when the server answers with `isError`. The default is `'unknown'`. Set `'failed'` if the
   * tool reports an error only when it has changed nothing.
   */
  readonly errors?: 'unknown' | 'failed';
}

interface Common {
  /** The server's part of each tool id, `mcp/<id>/<name>`, and the start of each name that the model sees. */
  readonly id: string;
  /** The tools to offer, by the server's names or by a test. Default: all. */
  readonly tools?: readonly string[] | ((tool: ServerTool) => boolean);
  readonly toolOptions?: McpToolOptions | ((tool: ServerTool) => McpToolOptions | undefined);
  readonly instructions?: Instructions;
  /** Its tools are not shown to the model, which finds them with `search_tools`. */
  readonly deferred?: boolean;
}

interface Dialled extends Common {
  /**
   * `'run'`: each Run opens a session, or starts a process, and ends it. `'shared'`: all Runs use one, until
   * `close()`. The default is `'shared'` for a command without `onElicit` in a Run with no `identity`, and otherwise `'run'`.
   */
  readonly session?: 'run' | 'shared';
  /** Answers a server that asks the user for input during a call. */
  readonly onElicit?: (
    request: ElicitRequestParams,
    ctx: { readonly deps: Deps; readonly signal: AbortSignal },
  ) => ElicitResult | PromiseLike<ElicitResult>;
  /** Speak this revision (2026-07-28 or later) even to a server that also takes the `initialize` handshake. */
  readonly protocolVersion?: string;
}

export interface StdioConfig extends Dialled {
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to the few variables that a program needs, such as `PATH` and `HOME`. No others are inherited. */
  readonly env?: Strings;
  readonly cwd?: string;
  readonly stderr?: 'inherit' | 'ignore';
}

export interface HttpConfig extends Dialled {
  readonly url: string | URL;
  /** A function is called once for each Run. */
  readonly headers?: Strings | ((ctx: RunContext) => Strings | PromiseLike<Strings>);
}

export interface ClientConfig extends Common {
  /** A client that the host has connected, and will close. */
  readonly client: Client;
}

export type McpConfig = StdioConfig | HttpConfig | ClientConfig;

const isStrings: Check = (value) => {
  const wanted = 'an object whose values are strings';
  if (is.object(value)) return wanted;
  // Most often an unset `process.env` variable.
  const [name] = Object.entries(value as object).find(([, each]) => is.string(each)) ?? [];
  return name === undefined ? undefined : `${wanted} (that of ${JSON.stringify(name)} is not)`;
};

const isUrl: Check = (value) => {
  const url = URL.parse(String(value));
  const isUsable = url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
  return isUsable ? undefined : 'an http or https URL, with any credentials in headers instead';
};

const TOOL_OPTIONS: Shape = {
  permission: is.orFunction(is.oneOf('allow', 'ask', 'deny')),
  idempotency: is.oneOf('none', 'read-only'),
  errors: is.oneOf('unknown', 'failed'),
  timeoutMs: is.wholeNumber(1),
  retries: is.wholeNumber(0),
  exclusive: is.boolean,
  result: { maxBytes: is.wholeNumber(1), overflow: is.oneOf('truncate', 'fail', 'spill') },
};

const COMMON: Shape = {
  id: (id) =>
    typeof id === 'string' && /^[\w.:@-]{1,64}$/.test(id) ? undefined : 'up to 64 letters, digits and . : @ _ -',
  tools: is.orFunction(is.listOf(is.string)),
  toolOptions: is.orFunction(is.object),
  instructions: is.text,
  deferred: is.boolean,
};

const DIALLED: Shape = {
  ...COMMON,
  session: is.oneOf('run', 'shared'),
  onElicit: is.function,
  protocolVersion: is.name,
};

const SHAPES = {
  command: {
    ...DIALLED,
    command: is.name,
    args: is.listOf(is.string),
    env: isStrings,
    cwd: is.string,
    stderr: is.oneOf('inherit', 'ignore'),
  },
  url: { ...DIALLED, url: isUrl, headers: is.orFunction(isStrings) },
  client: {
    ...COMMON,
    client: (client) =>
      typeof (client as Client | null)?.getProtocolEra === 'function'
        ? undefined
        : 'a Client of @modelcontextprotocol/client 2',
  },
} satisfies Record<string, Shape>;

const pathOf = (config: McpConfig): string => `mcp('${config?.id}')`;

function refuse(config: McpConfig, problem: string): never {
  throw new RunchartError('invalid_definition', `${pathOf(config)}${problem}.`);
}

export function checkToolOptions(config: McpConfig, options: McpToolOptions = {}): McpToolOptions {
  checkOptions('invalid_definition', `${pathOf(config)}.toolOptions`, options, TOOL_OPTIONS);
  return options;
}

export function checkHeaders(config: HttpConfig, headers: Strings): Strings {
  checkOptions('invalid_definition', pathOf(config), { headers }, { headers: isStrings }, ['headers']);
  for (const header of Object.entries(headers)) {
    try {
      new Headers([header]);
    } catch {
      // The error from `Headers` quotes the value, which is likely to be a secret.
      refuse(config, `.headers[${JSON.stringify(header[0])}] has a character that a header cannot hold`);
    }
  }
  return { ...headers };
}

/** Whether something about the connection depends on the Run that uses it. */
const servesOneRun = (config: StdioConfig | HttpConfig): boolean =>
  config.onElicit !== undefined || ('url' in config && typeof config.headers === 'function');

/** A Run that acts for someone shares only if it is told to, because a server may remember what others did. */
export function isShared(config: McpConfig, someone?: unknown): boolean {
  if ('client' in config) return true;
  if (config.session) return config.session === 'shared';
  return 'command' in config && !servesOneRun(config) && someone === undefined;
}

export function checkConfig(config: McpConfig): void {
  const kind = (['command', 'url', 'client'] as const).find((key) => key in Object(config));
  if (kind === undefined) refuse(config, ' needs one of command, url and client');
  checkOptions('invalid_definition', pathOf(config), config, SHAPES[kind], ['id', kind]);
  if (typeof config.toolOptions !== 'function') checkToolOptions(config, config.toolOptions);
  if ('url' in config && typeof config.headers === 'object') checkHeaders(config, config.headers);
  if (!('client' in config) && isShared(config) && servesOneRun(config)) {
    refuse(config, " cannot share a session: onElicit and computed headers belong to one Run. Use session: 'run'");
  }
}
