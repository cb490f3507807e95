// `plan -f` without a name, and `plan pool/NAME`.
import { Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { MachineDeployments } from '../api/pool.js';
import { listed } from '../api/text.js';
import { isError, sentenceOf } from '../control-plane/check/objects.js';
import { Files } from '../fleet-plan/files.js';
import { hasBearing, planFleet, planPool } from '../fleet-plan/fleet-plan.js';
import { InvalidManifest, type Item, keyOf } from '../fleet-plan/item.js';
import { isKubernetesName } from '../sdk/address.js';
import { nameOf } from './documents.js';
import { presentOf } from './fleet.js';
import { EXIT, type ForecastOptions, filledNote } from './forecast.js';
import { fleetLines, itemLines, waveTitle } from './forecast-fleet-text.js';
import { InputError } from './input-error.js';
import { checkNamespace, withManagement } from './management.js';
import { type Read, readManifests } from './manifests.js';
import { printAs, printWarning } from './output.js';

export async function fleetCommand(options: ForecastOptions): Promise<void> {
  const { manifests, findings, filled } = await read(options);
  await withManagement(options, async ({ kube, namespace }) => {
    const files = new Files(manifests, namespace);
    if (!hasBearing(files)) {
      const given = (options.filename ?? []).map(nameOf).join(', ');
      const nothing = findings.some(isError)
        ? []
        : [`${given}: found no control plane, pool, Cluster, template or RolloutPolicy`];
      throw new InputError([...findings.map(sentenceOf), ...nothing].join('\n'));
    }
    const plan = await planFleet({ kube, files, presentOf: (plane) => presentOf(kube, plane), now: Date.now() });
    const notes = [...files.notes, ...(filled.length > 0 ? [filledNote(listed(filled))] : [])];
    printAs(options, { ...plan, notes, findings }, () => fleetLines(plan, notes));
    if (options.output === 'text')
      for (const finding of findings) printWarning(`${finding.severity}: ${sentenceOf(finding)}`);
    process.exitCode = exitCodeOf(plan.items, findings.some(isError), options);
  });
}

export async function poolCommand(name: string, options: ForecastOptions): Promise<void> {
  if (options.snapshot) throw new InputError('a snapshot has no pool');
  if (!isKubernetesName(name)) throw new InputError(`${JSON.stringify(name)} is not a name in Kubernetes`);
  const { manifests, findings, filled } = await read(options);
  if (findings.some(isError)) throw new InputError(findings.filter(isError).map(sentenceOf).join('\n'));
  await withManagement(options, async ({ kube, namespace: fallback }) => {
    const { kind } = MachineDeployments;
    const files = new Files(manifests, fallback);
    // kubectl would apply a manifest where it says, whatever the context's namespace.
    const elsewhere = options.namespace
      ? undefined
      : files.all.findLast((one) => one.kind === kind && one.name === name);
    const target = files.get({ kind, namespace: fallback, name }) ?? elsewhere ?? { kind, namespace: fallback, name };
    const inputs = { kube, files, presentOf: (plane: ControlPlane) => presentOf(kube, plane), now: Date.now() };
    const item = await planPool(inputs, target).catch((error: unknown) => {
      throw error instanceof InvalidManifest ? new InputError(error.message) : error;
    });
    const hasCluster = files.get({ kind: Clusters.kind, namespace: item.namespace, name: item.cluster ?? '' });
    if (options.filename && !item.file && !hasCluster)
      throw new InputError(`${options.filename.map(nameOf).join(', ')}: found neither ${keyOf(item)} nor its Cluster`);
    item.notes.unshift(...findings.map(sentenceOf), ...filled.map(filledNote));
    printAs(options, item, () => itemLines(item, item.policy ? [`Its cluster is in ${waveTitle(item)}.`] : []));
    process.exitCode = exitCodeOf([item], false, options);
  });
}

function read(options: ForecastOptions): Promise<Read> {
  checkNamespace(options.namespace);
  const paths = options.filename ?? [];
  if (paths.filter((path) => path === '-').length > 1) throw new InputError('standard input can be read only once');
  return readManifests(paths, options);
}

function exitCodeOf(items: Item[], unreadable: boolean, { detailedExitcode }: ForecastOptions): number {
  if (unreadable || items.some(({ invalid }) => invalid)) return 2;
  if (items.some(({ error }) => error)) return 1;
  if (!detailedExitcode) return 0;
  if (items.some(({ end }) => end?.state === 'blocked' || end?.state === 'waiting')) return EXIT.held;
  const movesMachines = ({ machines, steps = [], incomplete }: Item): boolean =>
    incomplete || steps.length > 0 || Object.values(machines ?? {}).some(Boolean);
  return items.some(movesMachines) ? EXIT.changes : 0;
}
