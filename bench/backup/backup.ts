import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { execa } from 'execa';
import { BackupPolicies, type BackupRecord, BackupStatuses } from '../../src/api/backup.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { type Destination, destinationOf } from '../../src/backup/repository.js';
import { DevProcess } from '../../src/cli/demo/dev-process.js';
import { isSettled } from '../../src/cli/demo/progress.js';
import { Bucket } from '../../src/clients/s3/bucket.js';
import { ageTools } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { meter, rounded, rssMb } from '../meter.js';
import { Member } from './member.js';

const PLANE = { namespace: 'default', name: 'demo-control-plane' };
const POLICY = { namespace: 'default', name: 'hourly' };
const DEADLINE_MS = 20 * 60_000;

interface Options {
  out: string;
  sizes: number[];
  idleSeconds: number;
}

export function counts(text: string): number[] {
  const numbers = text.split(',').map(Number);
  // etcd's default quota is 2 GiB.
  if (numbers.every((number) => Number.isInteger(number) && number > 0 && number <= 1_800)) return numbers;
  throw new InvalidArgumentError('It takes whole numbers from 1 to 1800.');
}

/** Backs up one local machine under `quorate dev`, beside etcdctl, gzip and age on the same data. */
export async function backups(argv: string[]): Promise<void> {
  const options = new Command('npm run bench -- --backups')
    .requiredOption('--out <file>', 'where the JSON goes')
    .option('--sizes <megabytes>', 'of the database, with commas between', counts, [100, 1_000])
    .option('--idle-seconds <count>', 'how long to watch the idle cluster', (text) => counts(text)[0], 120)
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse(argv, { from: 'user' })
    .opts<Options>();
  const dev = new DevProcess(await realpath(await mkdtemp(join(tmpdir(), 'quorate-bench-'))));
  try {
    const result = await measure(await dev.ready(), options);
    const machine = `${availableParallelism()} x ${cpus()[0]?.model}`;
    await writeFile(options.out, `${JSON.stringify({ node: process.version, machine, ...result }, null, 2)}\n`);
  } finally {
    await dev.stop();
    await rm(dev.dir, { recursive: true, force: true });
  }
}

async function measure(dev: DevProcess, { sizes, idleSeconds }: Options): Promise<object> {
  const kube = dev.management;
  const apply = (name: string): Promise<string> =>
    dev.run('kubectl', 'apply', '-f', join(PACKAGE_ROOT, 'examples', name));
  const recorded = (what: string, holds: (record: BackupRecord) => unknown): Promise<unknown> =>
    dev.until(what, DEADLINE_MS, async () => {
      const record = (await kube.get(BackupStatuses, { ...PLANE, name: 'demo' }))?.status;
      return Boolean(record?.last && !record.running && holds(record));
    });
  await apply('cluster.yaml');
  await kube.patch(KubeadmControlPlanes, PLANE, { spec: { replicas: 1 } });
  await dev.until('the cluster', DEADLINE_MS, async () =>
    [await kube.get(KubeadmControlPlanes, PLANE)].some((plane) => plane && isSettled(plane)),
  );
  await apply('backup-policy.yaml');
  await recorded('continuous backup', ({ last, chain }) => chain?.until && chain.id === last?.chain);
  const worker = (await dev.workerPid()) as number;
  // No scheduled backup may fall into a measurement.
  const policy = await kube.patch(BackupPolicies, POLICY, { spec: { schedule: { every: '9999h' } } });
  const destination = await destinationOf(kube, policy);

  await sleep(30_000);
  const continuous = await idle(worker, destination, idleSeconds);
  await kube.patch(BackupPolicies, POLICY, { spec: { continuous: false } });
  await recorded('the end of continuous backup', ({ chain }) => !chain);
  await sleep(30_000);
  const snapshotsOnly = await idle(worker, destination, idleSeconds);

  const member = await Member.of(dev.dir);
  const bySize = [];
  for (const megabytes of sizes.toSorted((a, b) => a - b)) {
    await member.fill(megabytes);
    const byHandSeconds = await byHand(member, destination, join(dev.dir, 'by-hand.db'));
    bySize.push({ megabytes, byHandSeconds, ...(await byQuorate(dev, worker, member)) });
    await recorded('pruning', () => true);
  }
  return { idle: { seconds: idleSeconds, continuous, snapshotsOnly }, bySize };
}

async function idle(worker: number, { access }: Destination, seconds: number): Promise<object> {
  const stored = async (): Promise<number[]> => {
    const [bucket, sizes] = [new Bucket(access), [] as number[]];
    for await (const { Size } of bucket.list('')) sizes.push(Size);
    bucket.close();
    return [sizes.length, sizes.reduce((sum, size) => sum + size, 0)];
  };
  const [[objects = 0, bytes = 0], used] = [await stored(), meter({ worker })];
  await sleep(seconds * 1000);
  const [cpuSeconds, [objectsAfter = 0, bytesAfter = 0]] = [used().worker, await stored()];
  return { cpuSeconds, rssMb: rssMb(worker), objects: objectsAfter - objects, bytes: bytesAfter - bytes };
}

async function byHand(member: Member, { access, keys }: Destination, file: string): Promise<number> {
  const [age, bucket] = [join(await ageTools(), 'age'), new Bucket(access)];
  const began = performance.now();
  await member.etcdctl(['snapshot', 'save', file]);
  const piped = execa('sh', ['-c', 'gzip < "$0" | "$1" -r "$2"', file, age, keys.recipient], { buffer: false });
  await Promise.all([bucket.upload('by-hand', piped.stdout), piped]);
  const seconds = rounded((performance.now() - began) / 1000, 1);
  await Promise.all([bucket.delete('by-hand'), rm(file)]);
  bucket.close();
  return seconds;
}

async function byQuorate(dev: DevProcess, worker: number, member: Member): Promise<object> {
  const probes = await member.watchProbes();
  const [rssBefore, used, began] = [rssMb(worker), meter({ worker }), performance.now()];
  let rssPeak = rssBefore;
  const sampling = setInterval(() => {
    rssPeak = Math.max(rssPeak, rssMb(worker));
  }, 50);
  const { bytes } = JSON.parse(
    await dev.run('quorate', 'backup', 'create', 'demo', '-o', 'json').finally(() => clearInterval(sampling)),
  );
  const seconds = rounded((performance.now() - began) / 1000, 1);
  const cpuSeconds = used().worker;
  return {
    bytes,
    seconds,
    cpuSeconds,
    rssMbBefore: rssBefore,
    rssMbPeak: rssPeak,
    probeGapsSeconds: await probes.end(),
  };
}
