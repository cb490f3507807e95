// The program that side-by-side.ts starts in a network of its own.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus, networkInterfaces } from 'node:os';
import { TEMPORAL_STORE } from '../temporal.js';
import { failover } from './failover.js';
import { faults } from './faults.js';
import { type Options, SCENARIOS, type ScenarioName } from './options.js';
import { progress, type Scenario } from './rounds.js';
import { startSite } from './site.js';
import { upgradeMany, upgradeOne } from './upgrades.js';

const scenarios: Record<ScenarioName, Scenario> = { upgradeOne, failover, upgradeMany, faults };

if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('this needs a network with only loopback');
const options: Required<Options> = JSON.parse(process.argv[2] ?? '');
const results = {
  startedAt: new Date(),
  cores: availableParallelism(),
  cpu: cpus()[0]?.model,
  node: process.version,
  temporalStore: TEMPORAL_STORE,
  unpaced: Boolean(options.unpaced),
};

function save(figures: object): void {
  writeFileSync(options.out, `${JSON.stringify(Object.assign(results, figures), null, 2)}\n`);
}

save({});
progress(`starting the management cluster in ${options.dir}`);
const site = await startSite(options.dir, options.unpaced);
try {
  for (const name of SCENARIOS.filter((name) => options.scenarios.includes(name))) {
    progress(name);
    await site.whileUp(scenarios[name](site, options, (figures) => save({ [name]: figures })));
  }
} finally {
  await site.stop();
}
