import type { Awaitable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import { frozenJson, type JsonObject } from '../base/json.ts';
import { MAX_METADATA_BYTES } from '../base/limits.ts';
import { checkOptions, is, type Shape } from '../base/options.ts';
import { type Capability, madeBy } from './capability.ts';
import type { Policy } from './check.ts';
import type { CredentialValue, Identity, ToolContext } from './context.ts';
import type { DocumentConverter } from './document-converter.ts';
import type { Environment } from './environment.ts';
import { isTool, type Tool } from './tool.ts';
import type { Web } from './web.ts';

export interface Credential {
  readonly value: CredentialValue;
  release?(): unknown;
}

/** What the host supplies afresh to each Run. None of it is ever saved. */
export interface Bindings {
  readonly identity?: Identity;
  /** Plain JSON of up to 16 KiB, for `ctx.deps.metadata`. */
  readonly metadata?: { readonly [key: string]: unknown } | undefined;
  readonly policy?: Policy | undefined;
  /** Consulted after the policy, so it can only restrict. */
  readonly reviewer?: Policy | undefined;
  readonly credentials?: ((audience: string, ctx: ToolContext) => Awaitable<Credential>) | undefined;
  /** MCP servers for this Run alone. */
  readonly mcp?: Capability | readonly Capability[] | undefined;
  /** Client tools for this Run alone. Their ids are `tool/client/<name>`. */
  readonly clientTools?: readonly Tool[] | undefined;
  readonly environment?: Environment | undefined;
  readonly web?: Web | undefined;
  readonly documentConverter?: DocumentConverter | undefined;
}

export interface CheckedBindings extends Bindings {
  readonly metadata: JsonObject;
}

const SHAPE: Shape = {
  identity: is.anything,
  metadata: is.object,
  policy: is.function,
  reviewer: is.function,
  credentials: is.function,
  mcp: (servers) =>
    is.listOf(madeBy('capability'))([servers].flat()) ? 'a server from mcp(), or an array of them' : undefined,
  clientTools: is.listOf((value) => (isTool(value) && value.kind === 'client' ? undefined : 'made by clientTool()')),
  environment: is.object,
  web: is.object,
  documentConverter: is.object,
};

export const NO_BINDINGS: CheckedBindings = Object.freeze({ metadata: Object.freeze({}) });

function refuse(problem: string): never {
  throw new RunchartError(
    'invalid_bindings',
    `${problem}. Metadata must be plain JSON; give tools a live service through a closure, forRun or a plugin.`,
  );
}

export function checkBindings(bindings: Bindings | undefined): CheckedBindings {
  if (bindings === undefined) return NO_BINDINGS;
  checkOptions('invalid_bindings', 'bindings', bindings, SHAPE);
  const metadata = bindings.metadata && frozenJson(bindings.metadata, 'bindings.metadata', MAX_METADATA_BYTES, refuse);
  // By name, so that a policy which is a method of the host's own class is not lost.
  const copy = Object.fromEntries(Object.keys(SHAPE).map((key) => [key, bindings[key as keyof Bindings]]));
  return { ...copy, metadata: (metadata as JsonObject | undefined) ?? NO_BINDINGS.metadata };
}
