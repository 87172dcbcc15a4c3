import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// The tests of the folder above, with the `ai` and the provider packages of this one.
export default defineConfig({
  root: join(import.meta.dirname, '..'),
  cacheDir: join(import.meta.dirname, 'node_modules/.vite'),
  resolve: {
    alias: [{ find: /^(ai|@ai-sdk\/.+)$/, replacement: join(import.meta.dirname, 'node_modules/$1/dist/index.js') }],
  },
  ssr: { resolve: { conditions: ['runchart-source', 'node'] } },
  test: { include: ['*.test.ts'], exclude: ['*.system.test.ts'], env: { AI_VERSION: '7' }, testTimeout: 60_000 },
});
