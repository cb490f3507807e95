import { Command, InvalidArgumentError, Option } from 'commander';

/** In the order of their running: from the fewest clusters to the most, and last the one that breaks them. */
export const SCENARIOS = ['upgradeOne', 'failover', 'upgradeMany', 'faults'] as const;
export type ScenarioName = (typeof SCENARIOS)[number];

const SIDES = ['upstream', 'quorate'] as const;
export type Side = (typeof SIDES)[number];

export interface Options {
  out: string;
  scenarios: ScenarioName[];
  rounds: number;
  planes: number;
  sides: Side[];
  /** In seconds. */
  patience: number;
  unpaced?: boolean;
  dir?: string;
}

export function command(): Command {
  return (
    new Command('npm run bench -- --side-by-side')
      .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
      .description("time upstream's KubeadmControlPlane controller and Quorate on the same clusters")
      .requiredOption('--out <file>', 'where the JSON goes, after each round')
      .addOption(some('--scenarios', SCENARIOS))
      .addOption(some('--sides', SIDES))
      .option('--rounds <count>', 'for each side', count, 3)
      .option('--planes <count>', 'how many upgradeMany upgrades at once', count, 100)
      // Upstream first looks again after two of its ten-minute resync periods, each up to a tenth longer.
      .option('--patience <seconds>', 'how long a fault may take to show', count, 1380)
      .option('--unpaced', 'let core and the providers make more than one pass a second over an object')
      .option('--dir <folder>', 'an empty folder to keep the logs in (default: a temporary one)')
  );
}

function some(flag: string, known: readonly string[]): Option {
  return new Option(`${flag} <names>`, 'with commas between').default(known, known.join()).argParser((text) => {
    const names = [...new Set(text.split(','))];
    if (names.every((name) => known.includes(name))) return names;
    throw new InvalidArgumentError(`Choose among ${known.join(', ')}.`);
  });
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}
