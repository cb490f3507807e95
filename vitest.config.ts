import { defineConfig } from 'vitest/config';

const minutes = 60_000;

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/{unit,scenarios,simulation}/**/*.test.ts'], testTimeout: 2 * minutes } },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          globalSetup: 'test/support/install-tools.ts',
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
          testTimeout: 4 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/install-tools.ts',
          // Each file boots real control planes, and two at once starve each other on two cores.
          maxWorkers: 1,
          sequence: { groupOrder: 2 },
          testTimeout: 10 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
    ],
  },
});
