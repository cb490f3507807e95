// npm run sim:mutants [-- PATTERN]: disables each safety rule that matches, in a copy of the source, and runs stories on it.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { runCaSeed } from './ca-story.js';
import { MUTANTS, type Mutant } from './mutants.js';
import { runPoolSeed } from './pools/story.js';
import { runRestoreSeed } from './restore-story.js';
import { runSeed } from './story.js';
import { filesWith } from './story-files.js';

const [FIRST_SEEDS, MORE_SEEDS] = [100, 4900];
const COPY = 'dist/mutant';
const PARTS = [
  'activities',
  'src',
  'workers',
  'workflows',
  'test/simulation',
  'test/scenarios',
  'tsconfig.json',
  'package.json',
];

type Outcome = { caught?: string; instead: string };

const STORIES = {
  plain: runSeed,
  pools: runPoolSeed,
  restore: runRestoreSeed,
  ca: runCaSeed,
  'in-place': (seed: number) => runSeed(seed, 'kubeadm', undefined, false, true),
  defragment: (seed: number) => runSeed(seed, undefined, undefined, true),
};

async function bySeeds(kind: keyof typeof STORIES, from: number, seeds: number): Promise<Outcome> {
  await execa('tsc', ['-p', join(COPY, 'test/simulation'), '--noCheck'], { preferLocal: true });
  const main = join(COPY, 'dist/simulator/test/simulation/main.js');
  const flags = [
    '--from',
    String(from),
    '--seeds',
    String(seeds),
    '--bail',
    ...(kind === 'plain' ? [] : [`--${kind}`]),
  ];
  const { stdout, stderr } = await execa(process.execPath, [main, ...flags], { reject: false });
  // A mutant that only throws has shown nothing, and neither has a seed that fails without it.
  const [failure, seed] = stdout.match(/^seed (\d+) fails (?!crash).*/m) ?? [];
  const caught = seed && !(await STORIES[kind](Number(seed))).violation ? failure : undefined;
  return { caught, instead: stdout.match(/^seed \d+ fails .*/m)?.[0] ?? stderr };
}

/** These stories are fixed, and `npm test` shows that they pass without a mutant. A changed transcript does not count. */
async function byStories(folder: string, verdict: RegExp, only = '.'): Promise<Outcome> {
  // Compiling the source takes longer than most stories, and a mutant changes one file of it.
  const experimental = { fsModuleCache: true, fsModuleCachePath: resolve('dist/mutant-cache') };
  const test = { testTimeout: 120_000, experimental };
  writeFileSync(join(COPY, 'vitest.config.js'), `export default ${JSON.stringify({ test })};`);
  const flags = ['run', folder, '--root', COPY, '--bail=1', '--reporter=json', '--update', '-t', only];
  const { stdout } = await execa('vitest', flags, { preferLocal: true, reject: false });
  const { testResults } = JSON.parse(stdout);
  const tests = testResults.flatMap(({ assertionResults }) => assertionResults);
  const failure = tests.flatMap(({ failureMessages }) => failureMessages)[0] ?? testResults[0].message;
  return { caught: failure.match(verdict)?.[0], instead: failure.split('\n')[0] };
}

async function byScenarios(files?: string): Promise<Outcome | undefined> {
  const { caught } = await byStories('test/scenarios', /^(expect|until|wait) [^:\n]*: (?!crash).*/m, files);
  return caught ? { caught: `a scenario fails ${caught}`, instead: '' } : undefined;
}

/** A rule that only a rare state needs is caught sooner by its scenario than by chance. */
async function trial({ stories, story }: Mutant): Promise<Outcome> {
  if (story) return byStories(filesWith(story)[0], /^(AssertionError|.*began a Machine).*/, story);
  if (stories === 'pools' || stories === 'ca') return bySeeds(stories, 1, FIRST_SEEDS + MORE_SEEDS);
  if (stories === 'space')
    return (await byScenarios('space|defragmentation')) ?? bySeeds('defragment', 1, FIRST_SEEDS + MORE_SEEDS);
  if (stories === 'in-place') return (await byScenarios(stories)) ?? bySeeds(stories, 1, FIRST_SEEDS + MORE_SEEDS);
  const kind = stories ?? 'plain';
  const first = await bySeeds(kind, 1, FIRST_SEEDS);
  return first.caught ? first : ((await byScenarios(stories)) ?? bySeeds(kind, FIRST_SEEDS + 1, MORE_SEEDS));
}

let missed = 0;
for (const mutant of MUTANTS.filter(({ rule }) => new RegExp(process.argv[2] ?? '').test(rule))) {
  const { rule, edits } = mutant;
  rmSync(COPY, { recursive: true, force: true });
  for (const part of PARTS) cpSync(part, join(COPY, part), { recursive: true });
  for (const [file, text, replacement] of edits)
    writeFileSync(join(COPY, file), readFileSync(join(COPY, file), 'utf8').replace(text, replacement));
  const { caught, instead } = await trial(mutant);
  if (!caught) missed++;
  console.log(`${rule}: ${caught ?? `NOT CAUGHT ${instead}`}`);
}
rmSync(COPY, { recursive: true, force: true });
process.exitCode = missed > 0 ? 1 : 0;
