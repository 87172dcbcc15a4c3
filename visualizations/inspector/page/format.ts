import type { AnswerRecord, Usage, Verdict } from '../../../src/thread/format.ts';
import { ANSWERED, legible, visible } from '../../wording.ts';

const NUMBER = new Intl.NumberFormat('en');

const DOLLARS = new Intl.NumberFormat('en', {
  style: 'currency',
  currency: 'USD',
  maximumSignificantDigits: 2,
});

/** Tokens, the share of the input that was read from the cache, and the cost if it is known. */
export function usageText({ inputTokens, outputTokens, cacheReadTokens, cost }: Usage): string {
  const cached = cacheReadTokens > 0 ? ` (${Math.round((100 * cacheReadTokens) / inputTokens)}% cached)` : '';
  const tokens = `${NUMBER.format(inputTokens)} in${cached}, ${NUMBER.format(outputTokens)} out`;
  return cost === undefined ? tokens : `${tokens} · ${cost >= 0.1 ? `$${cost.toFixed(2)}` : DOLLARS.format(cost)}`;
}

export const usageDetails = ({ cacheReadTokens, cacheWriteTokens, reasoningTokens }: Usage): string =>
  `Tokens read from the cache: ${NUMBER.format(cacheReadTokens)}. Written to it: ${NUMBER.format(cacheWriteTokens)}. Spent on reasoning: ${NUMBER.format(reasoningTokens)}.`;

export const clockTime = (at: number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: 'short', timeStyle: 'medium' });

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function ago(at: number): string {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 60) return minutes < 1 ? 'now' : `${minutes} min`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

export const jsonText = (value: unknown): string => visible(JSON.stringify(value, null, 2));

/** Indents a text if it is a whole JSON object or array. One with numbers that parsing would round is left alone. */
export function indented(text: string): string {
  try {
    const value = JSON.parse(text);
    return typeof value === 'object' && JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

const CHECKS: Record<Verdict['by'], string> = {
  default: 'The default',
  permission: "The tool's own permission",
  rule: "A rule in the agent's permissions",
  resources: "The tool's resources()",
  policy: 'The policy',
  reviewer: 'The reviewer',
  repeat: 'The check for repeated actions',
  provider: 'The provider',
  remembered: 'An earlier “always allow”',
  unattended: 'The check for a user who has gone',
};
const DECISIONS = { allow: 'allowed it', ask: 'asked for approval', deny: 'denied it' };

const because = (reason: string | undefined): string => (reason ? `: ${legible(reason)}` : '');

export const verdictText = ({ by, decision, reason }: Verdict): string =>
  `${CHECKS[by]} ${DECISIONS[decision]}${because(reason)}`;

const SETTLED: Partial<Record<AnswerRecord['type'], string>> = {
  resolve: 'Settled as done',
  reject: 'Settled as not done',
};

/** `settles` says that the last answer cleared up an unknown outcome. */
export const answerTexts = (answers: readonly AnswerRecord[], settles: boolean): string[] =>
  answers.map(({ type, by, reason }, at) => {
    const word = (settles && at === answers.length - 1 && SETTLED[type]) || ANSWERED[type];
    return `${word}${by ? ` by ${by}` : ''}${because(reason)}`;
  });
