import type { Allowance } from '../../../machines/domain.ts';
import { RunchartError } from '../../base/errors.ts';
import type { LiveRun } from '../live/live.ts';

/** What is left of this Run's limits, and of those of every Run above it. */
export function allowanceOf(run: LiveRun): Allowance {
  const { retries } = run.setup.blueprint;
  const { transcript, bound } = run.workspace;
  const { turn } = transcript;
  let requests = Infinity;
  let toolCalls = Infinity;
  let tokens = Infinity;
  let cost = Infinity;
  let toolCorrections = Infinity;
  for (let each: LiveRun | undefined = run; each; each = each.parent?.run) {
    const { limits } = each.setup;
    const { usage } = each.workspace.transcript.turn;
    requests = Math.min(requests, limits.requests - usage.requests);
    toolCalls = Math.min(toolCalls, limits.toolCalls - usage.toolCalls);
    tokens = Math.min(tokens, limits.tokens - usage.inputTokens - usage.outputTokens);
    cost = Math.min(cost, limits.cost - (usage.cost ?? 0));
  }
  for (const [name, steps] of turn.failingTools) {
    const own = bound.catalog.entries.get(name)?.tool.retries;
    toolCorrections = Math.min(toolCorrections, own === undefined ? retries.tools - turn.failingSteps : own - steps);
  }
  return {
    requests,
    toolCalls,
    tokens,
    cost,
    toolCorrections,
    outputCorrections: retries.output - turn.failingOutputs,
  };
}

const CODES = { requests: 'request_limit', tokens: 'token_limit', cost: 'cost_limit' } as const;

/** For what is sent between two of the chart's own looks at the limits: another try, a summary, or a hook's request. */
export function checkAllowance(run: LiveRun, names: readonly (keyof typeof CODES)[]): void {
  const left = allowanceOf(run);
  const spent = names.find((name) => left[name] <= 0);
  if (spent)
    throw new RunchartError(
      CODES[spent],
      `The prompt needs more than limits.${spent} allows. Raise it and resume with { answers: [] }.`,
    );
}
