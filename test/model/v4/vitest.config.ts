import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// The tests of the folder above, with the provider packages of this one.
export default defineConfig({
  root: join(import.meta.dirname, '..'),
  cacheDir: join(import.meta.dirname, 'node_modules/.vite'),
  resolve: {
    alias: [
      { find: /^@ai-sdk\/(.+)$/, replacement: join(import.meta.dirname, 'node_modules/@ai-sdk/$1/dist/index.js') },
    ],
  },
  ssr: { resolve: { conditions: ['runchart-source', 'node'] } },
  test: { include: ['*.test.ts'], exclude: ['*.system.test.ts'], env: { PROVIDER_SPEC: 'v4' }, testTimeout: 60_000 },
});
