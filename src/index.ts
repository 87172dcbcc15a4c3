export type { Answer, Command, Decision, Outcome, Prompt, PromptPart, Status } from '../machines/domain.ts';
export { type Agent, createAgent } from './agent/agent.ts';
export type { AgentConfig } from './agent/config.ts';
export type { Limits } from './agent/limits.ts';
export {
  type AgentSpec,
  type CapabilityCatalog,
  type CapabilityType,
  loadSpec,
  type SpecOptions,
} from './agent/load-spec.ts';
export type { Permissions } from './agent/permissions.ts';
export { askUser, type Question } from './capabilities/ask-user.ts';
export {
  type Capability,
  type CapabilityConfig,
  type Contribution,
  capability,
  type Instructions,
  type ModelRequest,
  type Toolset,
  toolset,
} from './capabilities/capability.ts';
export { type ContentPart, type ToolContent, toolContent } from './capabilities/content.ts';
export type {
  Deps,
  Identity,
  Progress,
  Register,
  RunContext,
  StateNamespace,
  ToolContext,
} from './capabilities/context.ts';
export type * from './capabilities/document-converter.ts';
export type * from './capabilities/environment.ts';
export { type Plugin, type PluginConfig, plugin, type Work } from './capabilities/plugin.ts';
export { providerTool } from './capabilities/provider-tool.ts';
export type { Infer, JsonSchema, Schema, StandardSchema } from './capabilities/schema.ts';
export { subagent } from './capabilities/subagent.ts';
export {
  clientTool,
  type Effect,
  type Managed,
  type ResultOptions,
  type Tool,
  type ToolConfig,
  tool,
} from './capabilities/tool.ts';
export type * from './capabilities/web.ts';
export { type ErrorCode, ModelRetry, RunchartError, ToolError } from './errors.ts';
export type { Json, JsonObject } from './json.ts';
export type { Model, ModelSettings, ToolDeclaration } from './model/spec.ts';
export { optionalPeer } from './optional.ts';
export { type Check, checkOptions, is, type Shape } from './options.ts';
export type { AnswerOptions } from './run/answer-stored.ts';
export type { Bindings, Credential, Policy, PolicyAnswer, PolicyRequest } from './run/bindings.ts';
export type { RunEvent } from './run/events.ts';
export type { Run } from './run/handle.ts';
export type { RunInput, RunOptions } from './run/input.ts';
export type { CallResult, RunResult } from './run/result.ts';
export type { RowQuery, StoreBackend, ThreadRow, ThreadStatus, ThreadWrite } from './stores/contract.ts';
export { memoryStore } from './stores/memory.ts';
export {
  createStore,
  type Store,
  type StoredThread,
  type StoreOptions,
  type ThreadQuery,
  type ThreadSummary,
} from './stores/store.ts';
export { forkState } from './thread/fork.ts';
export type {
  AnswerRecord,
  CallRecord,
  Idempotency,
  ThreadState,
  TranscriptState,
  Usage,
  Verdict,
} from './thread/format.ts';
export type { Message, ToolOutput } from './thread/messages.ts';
export type { Pending, UnknownCall } from './thread/thread.ts';
