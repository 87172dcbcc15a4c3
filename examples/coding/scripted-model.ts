import { functionModel, type Reply } from 'runchart/testing';

const call = (tool: string, args: object): Reply => ({ calls: [{ tool, args }] });

const REPLIES: readonly Reply[] = [
  call('shell', { command: 'node --test' }),
  call('search_files', { pattern: 'function median' }),
  call('read_file', { path: 'median.js' }),
  // A short cut, which the policy denies.
  call('edit_file', { path: 'median.test.js', old_text: '100]), 10)', new_text: '100]), 100)' }),
  call('edit_file', { path: 'median.js', old_text: 'toSorted()', new_text: 'toSorted((a, b) => a - b)' }),
  call('shell', { command: 'node --test' }),
];

/** Stands in for a real model, so that the example runs offline. */
export const scriptedModel = () =>
  functionModel(({ step }) => REPLIES[step] ?? 'median() sorted its numbers as text. It now compares their values.');
