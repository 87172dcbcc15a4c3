import { fileURLToPath } from 'node:url';
import * as sdk from 'ai';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { clientSuite } from './client-suite.ts';

clientSuite(() => sdk);

test('runchart/chat bundles for a browser from its own files alone', async () => {
  const entryPoints = [fileURLToPath(new URL('../../src/integrations/chat/index.ts', import.meta.url))];
  const { metafile, outputFiles } = await build({
    entryPoints,
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => !path.startsWith('src/integrations/chat/'))).toEqual([]);
  expect(outputFiles[0].text.length).toBeLessThan(12_000);
});
