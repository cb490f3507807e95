import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { TEMPORAL_STORE } from '../temporal.js';
import type { PlaneKey } from './planes.js';
import { populate } from './populate.js';
import { capacity } from './scenarios/capacity.js';
import { churn } from './scenarios/churn.js';
import { outage, restart } from './scenarios/comeback.js';
import { idle } from './scenarios/idle.js';
import { kill } from './scenarios/kill.js';
import { memberFailures } from './scenarios/member.js';
import { underPolicy } from './scenarios/policy.js';
import { reactions } from './scenarios/reaction.js';
import { starved } from './scenarios/starved.js';
import { storm } from './scenarios/storm.js';
import { unreachable } from './scenarios/unreachable.js';
import { twoWorkers, upgrade } from './scenarios/upgrade.js';
import { Site } from './site.js';

const LIMITS = { planes: [5, 3_000], replicas: [1, 10], others: [1, 10_000] } as const;

interface Options {
  planes: number;
  out: string;
  also: string[];
  samples: number;
  idleSeconds: number;
  churnMinutes: number;
  perNamespace: number;
  replicas: number;
  dir?: string;
}

type Scenario = (site: Site, options: Options, report: (result: object) => Promise<void>) => Promise<unknown>;

const FURTHER: Record<string, Scenario> = {
  reaction: (site, { samples }) => reactions(site, site.keys, (done) => done < samples),
  member: (site) => memberFailures(site, site.keys.slice(-20)),
  storm: (site) => storm(site, site.keys.at(-1) as PlaneKey),
  policy: (site, { idleSeconds }) => underPolicy(site, idleSeconds),
  unreachable,
  starved,
  kill: (site, _, report) => kill(site, report),
  restart,
  outage,
  upgrade: (site) => upgrade(site, site.keys.slice(-20)),
  twoWorkers: (site) => twoWorkers(site, site.keys.slice(-20)),
  capacity: (site) => capacity(site, site.keys.slice(-20)),
  churn: (site, { churnMinutes }, report) => churn(site, churnMinutes, report),
};

export async function fleet(argv: string[]): Promise<void> {
  const count = (flags: string, help: string, preset: number, [least, most]: readonly number[] = LIMITS.others) =>
    new Option(flags, help).default(preset).argParser((text) => {
      if (/^\d+$/.test(text) && Number(text) >= Number(least) && Number(text) <= Number(most)) return Number(text);
      throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
    });
  const program = new Command('npm run bench --')
    .description('Measures Quorate on simulated clusters. See also --side-by-side and --backups.')
    .addOption(count('--planes <count>', 'control planes of three Machines', 100, LIMITS.planes))
    .requiredOption('--out <file>', 'where the JSON goes')
    .addOption(new Option('--also <scenarios...>', 'run these afterwards').choices(Object.keys(FURTHER)).default([]))
    .addOption(count('--samples <count>', 'reactions to time', 100))
    .addOption(count('--idle-seconds <count>', 'how long to watch the idle fleet', 60))
    .addOption(count('--churn-minutes <count>', 'how long the scenario churn lasts', 60))
    .addOption(count('--per-namespace <count>', 'control planes in each namespace', 1))
    .addOption(count('--replicas <count>', 'processes that share the fleet', 1, LIMITS.replicas))
    .option('--dir <folder>', 'keep the logs in this new folder')
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse(argv, { from: 'user' });
  const options = program.opts<Options>();

  if (options.also.includes('kill') && options.replicas < 2) program.error('error: kill needs --replicas 2 or more');
  const { planes, perNamespace, replicas, samples } = options;
  const result = {
    planes,
    perNamespace,
    replicas,
    node: process.version,
    temporalStore: TEMPORAL_STORE,
    machine: `${availableParallelism()} x ${cpus()[0]?.model}`,
  };
  const record = async (more: object): Promise<void> =>
    writeFile(options.out, `${JSON.stringify(Object.assign(result, more), null, 2)}\n`);
  const say = (phase: string): void => console.error(`${new Date().toISOString().slice(11, 19)} ${phase}`);
  await record({});

  const dir = options.dir ?? (await mkdtemp(join(tmpdir(), 'quorate-bench-')));
  const site = await Site.start(dir);
  try {
    say(`making ${planes} control planes, with logs in ${dir}`);
    await record({ firstStartSeconds: await populate(site, planes, perNamespace, replicas) });
    say('idle');
    await record(await idle(site, options.idleSeconds));
    say('reaction');
    await record({ reactionMs: await reactions(site, site.keys, (done) => done < samples) });
    for (const [index, name] of options.also.entries()) {
      await site.rested(0, 3_000);
      say(name);
      const before = options.also.slice(0, index).filter((other) => other === name).length;
      const report = (part: unknown): Promise<void> => record({ [before ? `${name}${before + 1}` : name]: part });
      const outcome = await FURTHER[name]?.(site, options, report);
      if (outcome) await report(outcome);
    }
    say(`wrote ${options.out}`);
  } finally {
    await site.stop();
  }
  if (!options.dir) await rm(dir, { recursive: true });
}
