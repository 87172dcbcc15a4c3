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

/** Only a recorded Run can tell that a call is at work now. A sub-agent saves no intent, so it is never `started`. */
export function wordOfCall({ status, settled, agent, tracks }: Call): string {
  if (settled) return 'settled';
  if (status !== 'started' && status !== 'queued') return status;
  const bar = [...tracks.values()].at(-1)?.spans.at(-1);
  if (bar && bar.end === undefined && (status === 'started' || agent !== undefined)) return 'running';
  return status === 'started' ? status : 'open';
}

export const wordOfThread = ({ pendingCount, unknownCount, status }: ThreadLine): string =>
  pendingCount > 0 ? 'waiting' : unknownCount > 0 ? 'unknown' : status;
