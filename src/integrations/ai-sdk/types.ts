// The types here are structural, so that runchart depends on no version of `ai`.
import type { ToolContext } from '../../define/context.ts';
import type { Signature } from '../../define/signature.ts';
import type { ExecuteOptions, TypedTool } from '../../define/tool.ts';
import type { ProviderOptions } from '../../thread/messages.ts';

/** What `tool()`, `dynamicTool()` or a provider's tool factory of `ai` 6 or 7 returns. */
export interface AiTool {
  readonly inputSchema: unknown;
}

/** What runchart can know about a tool, and the AI SDK has no place for. */
export interface AiToolOptions<Args = unknown> extends ExecuteOptions<Args> {
  /** In place of the tool's own. */
  readonly description?: string;
  /** What the tool gets as `context` and `experimental_context`. By default it is `bindings.identity`. */
  context?(ctx: ToolContext): unknown;
}

type Known<Value, Fallback> = [Value] extends [never] ? Fallback : unknown extends Value ? Fallback : Value;

type OptionsOf<Callback> = NonNullable<Callback> extends (options: infer Options) => unknown ? Options : never;

/** An `ai` tool names its input and output in the parameter of `toModelOutput`, whether or not it has one. */
type Declared<Given, Key> = Given extends { readonly toModelOutput?: infer Callback }
  ? OptionsOf<Callback>[Key & keyof OptionsOf<Callback>]
  : never;

type ArgsOf<Given> = Known<Declared<Given, 'input'>, Record<string, unknown>>;

/** Its type has only what the schema gives, and not what it takes, so written arguments are checked at run time alone. */
export type ToolsFrom<Tools> = {
  [Name in keyof Tools & string]: TypedTool<
    Signature<
      Name,
      ArgsOf<Tools[Name]>,
      Known<Declared<Tools[Name], 'output'>, unknown>,
      Record<string, unknown>,
      unknown,
      never
    >
  >;
}[keyof Tools & string];

export type OptionsByName<Tools> = { readonly [Name in keyof Tools]?: AiToolOptions<ArgsOf<Tools[Name]>> };

export type Callback = (...args: unknown[]) => unknown;

/** An `ai` tool whose keys have been checked. */
export interface Definition {
  readonly type?: 'function' | 'dynamic' | 'provider';
  readonly description?: string | Callback;
  readonly inputSchema?: unknown;
  readonly outputSchema?: unknown;
  readonly contextSchema?: unknown;
  readonly inputExamples?: readonly unknown[];
  readonly providerOptions?: ProviderOptions;
  readonly strict?: boolean;
  readonly replay?: 'never' | 'safe';
  readonly needsApproval?: boolean | Callback;
  readonly execute?: Callback;
  readonly toModelOutput?: Callback;
  readonly onInputAvailable?: Callback;
}
