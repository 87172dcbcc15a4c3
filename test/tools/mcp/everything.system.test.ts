import { expect, test } from 'vitest';
import { runIsolated } from './isolated.ts';

test('the everything server over HTTP: text, images, structured results, progress, elicitation and a restart', () => {
  const { status, stdout, stderr } = runIsolated('everything-client.mjs');
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    status: 'completed',
    progress: [1, 2],
    seen: [
      'Echo: Grüße',
      expect.arrayContaining([expect.objectContaining({ mediaType: 'image/png' })]),
      { temperature: expect.any(Number) },
      expect.stringContaining('completed'),
      expect.stringContaining('from the host'),
      'Echo: after a restart',
    ],
  });
});
