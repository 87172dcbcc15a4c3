const TONES: Record<string, string> = {
  ok: 'good',
  completed: 'good',
  running: 'busy',
  retrying: 'busy',
  failed: 'bad',
  denied: 'bad',
  crashed: 'bad',
  stuck: 'bad',
  expired: 'bad',
  unknown: 'wait',
  waiting: 'wait',
  'needs resume': 'wait',
};

export const Badge = ({ word }: { word: string }) => <span class={`badge ${TONES[word] ?? ''}`}>{word}</span>;
