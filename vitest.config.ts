import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { globSync } from 'tinyglobby';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const minutes = 60_000;

const inProcess = {
  testTimeout: 4 * minutes,
  // The planner makes much short-lived garbage, which a larger young generation collects less often.
  execArgv: ['--max-semi-space-size=64'],
  experimental: { fsModuleCache: true },
};

const unit = {
  ...inProcess,
  maxWorkers: 2,
  sequence: { groupOrder: 1 },
  tags: [{ name: 'heavy', description: 'Takes seconds of CPU, so npm run test:unit leaves it to npm test.' }],
};

// Unit tests share the modules that a worker has loaded, except those that replace one.
const UNIT = 'test/unit/**/*.test.ts';
const mocking = globSync(UNIT, { cwd: import.meta.dirname }).filter((file) =>
  readFileSync(resolve(import.meta.dirname, file), 'utf8').includes('vi.mock('),
);

// These projects share three workers, so that what computes fills the time that the rest waits for servers.
const together = { maxWorkers: 3, sequence: { groupOrder: 2 } };

const integration = {
  ...together,
  globalSetup: 'test/support/install-tools.ts',
  // The servers are written in Go, and short-lived: they may spend memory to save CPU.
  env: { GOGC: '300' },
  testTimeout: 4 * minutes,
  hookTimeout: 10 * minutes,
};

// One subfolder for each further release of etcd. See docs/testing.md.
const releases = process.env.QUORATE_ETCD_BIN ?? '';
const otherEtcds = (releases ? readdirSync(releases) : []).map((release) => ({
  test: {
    ...integration,
    name: `etcd-${release}`,
    include: ['test/conformance/real.test.ts', 'test/integration/{etcd,backup,restore}.test.ts'],
    env: { ...integration.env, QUORATE_ETCD_UNDER_TEST: resolve(releases, release, 'etcd') },
  },
}));

/** The seeds take minutes on one core. Vitest would start their small files last, and leave the other cores idle. */
class SeedsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (moduleId.endsWith('/seeds.test.ts') ? 0 : 1);
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: SeedsFirst },
    projects: [
      { test: { ...unit, name: 'unit', include: [UNIT], exclude: mocking, isolate: false } },
      { test: { ...unit, name: 'unit-mocked', include: mocking } },
      { test: { ...inProcess, ...together, name: 'programs', include: ['test/{cli,toolchain}/**/*.test.ts'] } },
      {
        test: {
          ...inProcess,
          ...together,
          name: 'simulation',
          include: ['test/{scenarios,simulation}/**/*.test.ts', 'test/conformance/model.test.ts'],
        },
      },
      {
        test: {
          ...integration,
          name: 'integration',
          include: ['test/integration/**/*.test.ts', 'test/conformance/real.test.ts'],
        },
      },
      ...otherEtcds,
      { test: { ...integration, name: 'long', include: ['test/long/**/*.test.ts'] } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/install-tools.ts',
          // Each file boots real control planes, and two at once starve each other on two cores.
          maxWorkers: 1,
          sequence: { groupOrder: 3 },
          testTimeout: 10 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
      {
        test: {
          name: 'upstream',
          include: ['test/upstream/**/*.test.ts'],
          // The managers have fixed ports.
          maxWorkers: 1,
          sequence: { groupOrder: 5 },
          testTimeout: 20 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
      {
        test: {
          name: 'kubelet',
          include: ['test/kubelet/**/*.test.ts'],
          globalSetup: 'test/kubelet/install.ts',
          maxWorkers: 1,
          sequence: { groupOrder: 6 },
          testTimeout: 40 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
      {
        test: {
          name: 'extended',
          include: ['test/extended/**/*.test.ts'],
          globalSetup: 'test/support/install-tools.ts',
          maxWorkers: 1,
          sequence: { groupOrder: 4 },
          testTimeout: 20 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
    ],
  },
});
