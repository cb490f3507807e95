import { bytesText } from '../../api/size.js';
import { table } from '../../api/text.js';
import { catalogue, type Entry } from '../../backup/catalogue.js';
import { timeOf } from '../../backup/format.js';
import { type Destination, destinationOf, namespaceFolder, Repository } from '../../backup/repository.js';
import { Bucket } from '../../clients/s3/bucket.js';
import { ageOf } from '../duration.js';
import { type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, print, printLines, printWarning } from '../output.js';
import { CLUSTER_NAME, findStore } from './target.js';

interface Item {
  cluster: string;
  id: string;
  takenAt: string;
  /** Null where the manifest cannot be trusted. */
  revision: number | null;
  verified: boolean;
  problem?: string;
  reason?: string;
  version?: string;
  bytes?: number;
  timeline: string;
  /** The folder of its files, in the bucket. */
  path: string;
}

export async function listCommand(
  name: string | undefined,
  options: KubeOptions & OutputOptions & { policy?: string },
): Promise<void> {
  const items = await withManagement(options, async ({ kube, namespace }) => {
    const { policy, cluster } = await findStore(kube, namespace, name, options.policy);
    const destination = await destinationOf(kube, policy);
    const found: Item[] = [];
    for (const one of cluster ? [cluster] : await clustersIn(destination)) {
      const repository = new Repository(destination, one);
      const entries = await catalogue(repository).finally(() => repository.close());
      found.push(...entries.map((entry) => itemOf(repository, entry)));
    }
    return found;
  });
  if (options.output !== 'text') return print({ items }, options.output);
  if (items.length === 0) return printWarning('The store has no such backup.');
  const rows = items.map(({ cluster, id, takenAt, reason = '-', version = '-', revision, bytes, problem }) => [
    ...[cluster, id, ageOf(Date.now() - Date.parse(takenAt)), reason, version, String(revision ?? '-')],
    ...[bytes === undefined ? '-' : bytesText(bytes), problem ? `no: ${problem}` : 'yes'],
  ]);
  printLines(table([['CLUSTER', 'ID', 'AGE', 'REASON', 'VERSION', 'REVISION', 'SIZE', 'VERIFIED'], ...rows]));
}

async function clustersIn(destination: Destination): Promise<string[]> {
  const bucket = new Bucket(destination.access);
  const names = await bucket.folders(namespaceFolder(destination)).finally(() => bucket.close());
  return names.filter((name) => CLUSTER_NAME.test(name));
}

function itemOf(repository: Repository, entry: Entry): Item {
  const { id, timeline, manifest, problem } = entry;
  return {
    cluster: repository.origin.cluster,
    id,
    takenAt: manifest?.takenAt ?? timeOf(id),
    revision: manifest?.revision ?? null,
    verified: !problem,
    problem,
    reason: manifest?.reason,
    version: manifest?.kubernetesVersion,
    bytes: manifest?.snapshot.bytes,
    timeline,
    path: repository.backupFolder(entry),
  };
}
