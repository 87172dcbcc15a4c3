import { defineConfig } from 'vitest/config';

// `runchart` resolves to the source, so tests import it as users do. The system tests also try the built package.
const ssr = { resolve: { conditions: ['runchart-source', 'node'] } };
const system = 'test/**/*.system.test.ts';

export default defineConfig({
  test: {
    projects: [
      {
        ssr,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: [system, '**/node_modules/**'],
          testTimeout: 60_000,
        },
      },
      {
        ssr,
        test: { name: 'system', include: [system], testTimeout: 300_000, hookTimeout: 300_000, fileParallelism: false },
      },
    ],
  },
});
