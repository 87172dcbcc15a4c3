export type { Answer, Command, Decision, Outcome, Prompt, PromptPart, Status } from '../machines/domain.ts';
export { createAgent } from './agent/agent.ts';
export { forkState } from './agent/fork.ts';
export {
  type AgentContext,
  type AgentInput,
  type AgentLogic,
  type AgentSnapshot,
  fromAgent,
  type RunPaused,
} from './agent/from-agent.ts';
export {
  type AgentSpec,
  type CapabilityCatalog,
  type CapabilityType,
  loadSpec,
  type SpecOptions,
} from './agent/load-spec.ts';
export { type ErrorCode, ModelRetry, RunchartError, ToolError, UncertainError } from './base/errors.ts';
export type { Json, JsonObject } from './base/json.ts';
export type { Limits } from './base/limits.ts';
export { optionalPeer } from './base/optional.ts';
export { type Check, checkOptions, is, type Shape } from './base/options.ts';
export type { Agent, AnswerOptions, CancelOptions, CompactOptions } from './define/agent.ts';
export { askUser, type Question } from './define/ask-user.ts';
export type { Bindings, Credential } from './define/bindings.ts';
export {
  type CallRequest,
  type Capability,
  type CapabilityConfig,
  type Compacting,
  type Contribution,
  capability,
  type Instructions,
  type Load,
  type ModelReply,
  type ModelRequest,
  type NextRequest,
  type RequestContext,
  type Toolset,
  toolset,
} from './define/capability.ts';
export type { Effect, Policy, PolicyAnswer, PolicyRequest } from './define/check.ts';
export type { AgentConfig, ContextOptions } from './define/config.ts';
export { type ContentPart, type ToolContent, toolContent } from './define/content.ts';
export type {
  Deps,
  Identity,
  Progress,
  Register,
  RunContext,
  StateNamespace,
  ToolContext,
} from './define/context.ts';
export type * from './define/document-converter.ts';
export type * from './define/environment.ts';
export type { RunEvent } from './define/events.ts';
export type { Permissions } from './define/permissions.ts';
export { type Plugin, type PluginConfig, plugin, type Work } from './define/plugin.ts';
export { providerTool } from './define/provider-tool.ts';
export type { CallResult, RunResult } from './define/result.ts';
export type { Run, RunInput, RunOptions } from './define/run.ts';
export type { Infer, Schema, StandardSchema } from './define/schema.ts';
// Inferred types mention these, so a program that emits declarations has to be able to name them.
export type { Below, Deep, Signature, SignaturesIn, SignaturesOf, ValueOf } from './define/signature.ts';
export type * from './define/steps.ts';
export { type SubagentTool, subagent } from './define/subagent.ts';
export {
  clientTool,
  type Managed,
  type ResultOptions,
  type Tool,
  type ToolConfig,
  type TypedTool,
  tool,
} from './define/tool.ts';
export type {
  AgentWith,
  BindingsFor,
  CallFor,
  CallId,
  CallTo,
  EventFor,
  Named,
  PendingFor,
  PolicyFor,
  ResultFor,
  TypedAgent,
  TypedBindings,
  TypedCall,
  TypedEvent,
  TypedPending,
  TypedResult,
  TypedRun,
} from './define/typed.ts';
export type { JsonSchema } from './define/validation.ts';
export type * from './define/web.ts';
export type * from './define/work.ts';
export type { PricedRequest } from './model/prices.ts';
export type { Model, ModelSettings, ToolDeclaration } from './model/spec.ts';
export type {
  Glance,
  KeyRange,
  RowQuery,
  StoreBackend,
  ThreadRow,
  ThreadStatus,
  ThreadWrite,
} from './store/contract.ts';
export { memoryStore } from './store/memory.ts';
export type { PruneOptions } from './store/prune.ts';
export {
  createStore,
  type Store,
  type StoredThread,
  type StoreOptions,
  type ThreadQuery,
  type ThreadSummary,
} from './store/store.ts';
export type { JournalEntry } from './thread/facts.ts';
export { foldJournal } from './thread/fold.ts';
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
export type { Pending, StepView, UnknownCall } from './thread/view.ts';
