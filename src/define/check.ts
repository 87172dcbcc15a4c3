import type { Decision } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import type { ToolContext } from './context.ts';
import type { Approvers } from './steps.ts';

export type Effect = 'read' | 'write' | 'delete' | 'execute' | 'external';

export interface PolicyRequest {
  readonly toolId: string;
  /** The tool's name. */
  readonly tool: string;
  /** Validated and frozen: equal to what `execute` gets. */
  readonly args: Record<string, unknown>;
  /** A tool that is not managed has no resources, and its effects are `['read']` or `['write', 'external']`. */
  readonly managed: boolean;
  readonly effects: readonly Effect[];
  readonly resources: readonly string[];
}

export type PolicyAnswer =
  | Decision
  | (Approvers & {
      readonly decision: Decision;
      readonly reason?: string | undefined;
      /** An approval holds only while the reason for asking stays the same. If its wording varies, this is compared. */
      readonly code?: string | undefined;
    });

/** Decides on each call that runchart dispatches. If it throws, the call is denied. */
export type Policy = { check(request: PolicyRequest, ctx: ToolContext): Awaitable<PolicyAnswer> }['check'];
