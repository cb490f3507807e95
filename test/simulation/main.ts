// npm run sim -- --seeds N --from S
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { runCaSeed } from './ca-story.js';
import { runPoolSeed } from './pools/story.js';
import { runRestoreSeed } from './restore-story.js';
import { type Result, runSeed } from './story.js';
import { type DistroName, FLAVOURS } from './world/flavour.js';

interface Subject {
  distro?: DistroName;
  pools: boolean;
  defragment?: boolean;
  inPlace?: boolean;
  restore?: boolean;
  ca?: boolean;
}

interface Share {
  from: number;
  end: number;
  stride: number;
  subject: Subject;
  /** With --bail, a flag that the first violation in any thread sets. */
  stop?: Int32Array;
}

interface Tally {
  endings: Record<string, number>;
  failed: { seed: number; violation?: string }[];
  activities: number;
}

function tell(seed: number, { pools, distro, defragment, restore, inPlace, ca }: Subject): Promise<Result> {
  const story = ca
    ? runCaSeed(seed)
    : pools
      ? runPoolSeed(seed)
      : restore
        ? runRestoreSeed(seed)
        : runSeed(seed, inPlace ? 'kubeadm' : distro, undefined, defragment, inPlace);
  return story.catch((error) => ({
    ending: 'violation',
    violation: `crash: ${error.stack}`,
    transcript: [],
    activities: 0,
  }));
}

async function runShare({ from, end, stride, subject, stop }: Share): Promise<Tally> {
  // Every modelled failure would take one. The failing seed is told again with them.
  Error.stackTraceLimit = 0;
  const tally: Tally = { endings: {}, failed: [], activities: 0 };
  for (let seed = from; seed < end && !(stop && Atomics.load(stop, 0)); seed += stride) {
    const { ending, violation, activities } = await tell(seed, subject);
    tally.endings[ending] = (tally.endings[ending] ?? 0) + 1;
    tally.activities += activities;
    if (violation) tally.failed.push({ seed, violation });
    if (violation && stop) Atomics.store(stop, 0, 1);
  }
  return tally;
}

function inThread(share: Share): Promise<Tally> {
  return new Promise((resolve, reject) =>
    new Worker(new URL(import.meta.url), { workerData: share, resourceLimits: { maxYoungGenerationSizeMb: 48 } })
      .on('message', resolve)
      .on('error', reject),
  );
}

function options(): { seeds: number; from: number; subject: Subject; bail: boolean } {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean' } as const;
  try {
    const { values } = parseArgs({
      options: {
        seeds: text,
        from: text,
        distro: text,
        pools: flag,
        defragment: flag,
        restore: flag,
        ca: flag,
        'in-place': flag,
        bail: flag,
      },
    });
    const [seeds, from] = [Number(values.seeds ?? 1000), Number(values.from ?? 1)];
    const { distro, pools = false, defragment, restore, ca, 'in-place': inPlace } = values;
    const known = ca
      ? !(distro || pools || restore || defragment || inPlace)
      : inPlace
        ? !(distro || pools || restore)
        : restore
          ? !(distro || pools || defragment)
          : !distro || (distro in FLAVOURS && !pools);
    if (Number.isSafeInteger(seeds) && seeds > 0 && Number.isSafeInteger(from) && known)
      return { seeds, from, subject: { distro, pools, defragment, restore, inPlace, ca }, bail: Boolean(values.bail) };
  } catch {}
  console.error(
    'usage: npm run sim -- [--seeds COUNT] [--from SEED] [--distro kubeadm|rke2 | --pools | --restore | --in-place | --ca] [--defragment] [--bail]',
  );
  process.exit(2);
}

async function main(): Promise<void> {
  const { seeds, from, subject, bail } = options();
  const began = performance.now();
  const stride = Math.min(availableParallelism(), seeds);
  const stop = bail ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
  const shares = Array.from({ length: stride }, (_, index) => ({
    from: from + index,
    end: from + seeds,
    stride,
    subject,
    stop,
  }));
  const tallies = await Promise.all(shares.map(inThread));
  const seconds = (performance.now() - began) / 1000;

  const failed = tallies.flatMap((tally) => tally.failed).sort((a, b) => a.seed - b.seed);
  const shown = failed[0]?.seed ?? (seeds === 1 ? from : undefined);
  if (shown !== undefined) console.log(`seed ${shown}:\n${(await tell(shown, subject)).transcript.join('\n')}\n`);
  // The first few of each kind, whatever the names in them.
  const kinds = new Map<string, Tally['failed']>();
  for (const one of failed) {
    const kind = one.violation.replace(/\d+/g, '').slice(0, 60);
    kinds.set(kind, [...(kinds.get(kind) ?? []), one]);
  }
  for (const [{ seed, violation }, ...more] of kinds.values()) {
    const others =
      more.length > 0
        ? ` (and ${more.length} more, such as ${more
            .slice(0, 3)
            .map((one) => one.seed)
            .join(', ')})`
        : '';
    console.log(`seed ${seed} fails ${violation.split('\n')[0]}${others}`);
  }
  const flags = subject.ca
    ? ' --ca'
    : subject.pools
      ? ' --pools'
      : subject.restore
        ? ' --restore'
        : subject.distro
          ? ` --distro ${subject.distro}`
          : '';
  if (failed.length > 0)
    console.log(
      `Replay one with: npm run sim -- --seeds 1 --from ${shown}${flags}${subject.defragment ? ' --defragment' : ''}${subject.inPlace ? ' --in-place' : ''}`,
    );

  const count = (ending: string): number => tallies.reduce((sum, tally) => sum + (tally.endings[ending] ?? 0), 0);
  const endings = ['converged', ...(subject.pools ? [] : ['advised']), 'deleted', 'violation'];
  const ran = endings.reduce((sum, ending) => sum + count(ending), 0);
  const activities = tallies.reduce((sum, tally) => sum + tally.activities, 0);
  console.log(`${ran} seeds from ${from}: ${endings.map((ending) => `${count(ending)} ${ending}`).join(', ')}`);
  console.log(`${activities} activities, ${Math.round(ran / seconds)} seeds a second on ${stride} threads`);
  process.exitCode = failed.length > 0 ? 1 : 0;
}

if (isMainThread) await main();
else parentPort?.postMessage(await runShare(workerData));
