import type { AnswerRecord, Verdict } from '../../../src/thread/format.ts';
import { ANSWERED, legible, visible } from '../../wording.ts';
import type { Tokens } from '../protocol.ts';

const NUMBER = new Intl.NumberFormat('en');

export const tokensText = ({ inputTokens, outputTokens }: Tokens): string =>
  `${NUMBER.format(inputTokens)} in, ${NUMBER.format(outputTokens)} out`;

export function duration(ms: number): string {
  if (ms < 999.5) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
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
};
const DECISIONS = { allow: 'allowed it', ask: 'asked for approval', deny: 'denied it' };

const because = (reason: string | undefined): string => (reason ? `: ${legible(reason)}` : '');

export const verdictText = ({ by, decision, reason }: Verdict): string =>
  `${CHECKS[by]} ${DECISIONS[decision]}${because(reason)}`;

export const answerText = ({ type, by, reason }: AnswerRecord): string =>
  `${ANSWERED[type]}${by ? ` by ${by}` : ''}${because(reason)}`;
