import type { Decision } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';

/** Tool ids, or prefixes that end in `*`, and what to do with their calls. */
export type Permissions = { readonly [pattern: string]: Decision };

export interface Rule {
  readonly pattern: string;
  readonly decision: Decision;
  /** `undefined` for an exact id. */
  readonly prefix: string | undefined;
}

const STRICTNESS = { allow: 0, ask: 1, deny: 2 };

export const isDecision = (value: unknown): value is Decision =>
  value === 'allow' || value === 'ask' || value === 'deny';

export const isStricter = (a: Decision, b: Decision): boolean => STRICTNESS[a] > STRICTNESS[b];

export function refuseRule(pattern: string, problem: string): never {
  throw new RunchartError('invalid_definition', `The permission rule '${pattern}' ${problem}.`);
}

/** Sorted so that the first match is the best: exact ids, then the longest prefixes. */
export function rulesOf(permissions: Permissions = {}): Rule[] {
  const rules = Object.entries(permissions).map(([pattern, decision]): Rule => {
    if (!isDecision(decision)) refuseRule(pattern, "must be 'allow', 'ask' or 'deny'");
    if (pattern.slice(0, -1).includes('*')) refuseRule(pattern, 'may have a * only at its end');
    return { pattern, decision, prefix: pattern.endsWith('*') ? pattern.slice(0, -1) : undefined };
  });
  const rank = ({ prefix }: Rule): number => prefix?.length ?? Number.MAX_SAFE_INTEGER;
  return rules.sort((a, b) => rank(b) - rank(a));
}

export const matches = ({ pattern, prefix }: Rule, toolId: string): boolean =>
  prefix === undefined ? toolId === pattern : toolId.startsWith(prefix);

/** Whether some id that starts with `namespace` could match the rule. */
export const couldMatch = ({ pattern, prefix }: Rule, namespace: string): boolean =>
  pattern.startsWith(namespace) || (prefix !== undefined && namespace.startsWith(prefix));

/** The best of an agent's own rules, unless an agent above it has a stricter one. Those never loosen anything. */
export function ruleFor(
  toolId: string,
  own: readonly Rule[],
  inherited: readonly (readonly Rule[])[],
): Rule | undefined {
  let best = own.find((rule) => matches(rule, toolId));
  for (const rules of inherited) {
    const rule = rules.find((each) => matches(each, toolId));
    if (rule && isStricter(rule.decision, best?.decision ?? 'allow')) best = rule;
  }
  return best;
}
