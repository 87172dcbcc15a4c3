import type { ThreadLine } from '../protocol.ts';
import type { Call } from './story.ts';

const TONES: Record<string, string> = {
  ok: 'good',
  completed: 'good',
  running: 'busy',
  failed: 'bad',
  denied: 'bad',
  crashed: 'bad',
  unknown: 'wait',
  waiting: 'wait',
  paused: 'wait',
};

export const Badge = ({ word }: { word: string }) => <span class={`badge ${TONES[word] ?? ''}`}>{word}</span>;

export function wordOfCall({ outcome, waitsFor, answers, tries }: Call): string {
  const last = answers.at(-1)?.type;
  if (outcome === 'unknown' && (last === 'resolve' || last === 'reject')) return 'settled';
  if (outcome) return outcome;
  if (waitsFor) return 'waiting';
  return tries > 0 ? 'running' : last ? 'answered' : 'open';
}

export const wordOfThread = ({ pendingCount, unknownCount, status }: ThreadLine): string =>
  pendingCount > 0 ? 'waiting' : unknownCount > 0 ? 'unknown' : status;
