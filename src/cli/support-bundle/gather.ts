// Reads what goes into a bundle. Nothing here has been redacted.
import { BackupPolicies } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import { Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Machines } from '../../api/machine.js';
import { Label } from '../../api/names.js';
import { clusterNameOf, refOf } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { SNAPSHOT } from '../../api/snapshot.js';
import { coverageOf, standingOf } from '../../backup/standing.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import { machinesBy, summaryOf } from '../../control-plane/explain/summary.js';
import { readBackups } from '../../control-plane/read/backups.js';
import { VERSION } from '../../package-root.js';
import { policiesOf } from '../../rollout-policy/rules.js';
import { pacingOf, progressOf } from '../../rollout-policy/turn.js';
import { presentOf } from '../fleet.js';
import { readManagementId } from '../history/listing.js';
import { planeReport } from '../history/of-plane.js';
import { recordedFor } from '../history/report.js';
import { inTimeOrder } from '../history/step.js';
import { within, withTemporal } from '../history/temporal.js';
import { type TemporalOptions, temporalTarget } from '../temporal-settings.js';
import { readEvents } from './events.js';

const VERSION_MS = 5_000;

/** The parts that could not be had, each with its cause. */
export class Omissions {
  readonly notes: string[] = [];

  note(part: string, error: unknown): undefined {
    this.notes.push(`${part}: ${causeOf(error instanceof Error ? error.message.split('\n')[0] : error)}`);
  }

  async attempt<T>(part: string, read: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      return this.note(part, error);
    }
  }
}

export async function readVersions(kube: KubeClient, options: TemporalOptions, omissions: Omissions): Promise<object> {
  const [kubernetes, temporal] = await Promise.all([
    omissions.attempt("Kubernetes' version", () => kube.transport.json<{ gitVersion?: string }>({ path: '/version' })),
    omissions.attempt("Temporal's version", () =>
      withTemporal(temporalTarget(options), ({ client }) =>
        within(client, VERSION_MS, () => client.workflowService.getSystemInfo({})),
      ),
    ),
  ]);
  return {
    quorate: VERSION,
    node: process.version,
    platform: `${process.platform}/${process.arch}`,
    kubernetes: kubernetes?.gitVersion,
    temporal: temporal?.serverVersion,
  };
}

export type Gathered = Awaited<ReturnType<typeof gather>>;

export async function gather(kube: KubeClient, plane: ControlPlane, options: TemporalOptions, omissions: Omissions) {
  const [ref, name] = [refOf(plane), clusterNameOf(plane)];
  const { namespace } = ref;
  const ofCluster = { namespace, labels: { [Label.clusterName]: name ?? '' } };
  const [snapshot, history, cluster, machines, pools, allPolicies, backups] = await Promise.all([
    omissions.attempt('snapshot and explain', () => presentOf(kube, plane)),
    omissions.attempt('history', async () => {
      const subject = { ...ref, management: await readManagementId(kube) };
      const report = await planeReport(kube, subject, plane, { steps: true, since: -Infinity });
      for (const warning of report.warnings) omissions.note('history', warning);
      const recorded = await omissions.attempt('operations and steps', () =>
        recordedFor(report, temporalTarget(options)),
      );
      return { report, recorded };
    }),
    omissions.attempt('Cluster', () => (name ? kube.get(Clusters, { namespace, name }) : undefined)),
    omissions.attempt('status', () => (name ? kube.list(Machines, ofCluster) : [])),
    omissions.attempt('status of pools', () => listIfInstalled(kube, MachineDeployments, { namespace })),
    omissions.attempt(RolloutPolicies.kind, () => listIfInstalled(kube, RolloutPolicies)),
    readBackups(kube, plane),
  ]);
  if (backups.error) omissions.note(BackupPolicies.kind, backups.error);
  for (const { kind, error } of snapshot?.unread ?? []) omissions.note(`${kind} in the snapshot`, error);
  const policies = policiesOf(allPolicies ?? [], { plane, cluster });

  // The Events of a Machine outlast it.
  const steps = history?.recorded?.items.flatMap((item) => item.steps ?? []) ?? [];
  const past = steps.flatMap((step) => (step.type === 'audit' ? [] : (step.machine ?? [])));
  const involved: [namespace: string, kind: string, names: string[]][] = [
    [namespace, plane.kind, [ref.name]],
    [namespace, Clusters.kind, name ? [name] : []],
    [namespace, Machines.kind, [...(machines ?? []).map(({ metadata }) => metadata.name), ...past]],
    ['default', RolloutPolicies.kind, policies.map(({ metadata }) => metadata.name)],
  ];
  const events = await Promise.all(
    involved.map((about) => omissions.attempt(`Events of the kind ${about[1]}`, () => readEvents(kube, ...about))),
  );

  const covered = coverageOf(plane, backups.policy ? [backups.policy] : [], () => backups.status);
  const backup = covered && standingOf(covered);
  const status = await omissions.attempt('status', () => {
    if (!machines) return undefined;
    const machinesOf = machinesBy(machines);
    const pacing = pacingOf(policies, { plane, cluster }, progressOf(plane), Date.now());
    const workers = (pools ?? []).filter(({ spec }) => spec.clusterName === name);
    const own = { ...summaryOf(plane, machinesOf(plane), policies), pacing, backup };
    return { items: [own, ...workers.map((pool) => summaryOf(pool, machinesOf(pool)))] };
  });
  return {
    has: { snapshot: Boolean(snapshot), rolloutPolicies: Boolean(allPolicies), backupPolicies: !backups.error },
    report: history?.report,
    // The control plane alone still says which words are its hashes.
    snapshot: snapshot ?? { ...SNAPSHOT, takenAt: new Date().toISOString(), management: [plane] },
    objects: [...policies, backups.policy, backups.status].filter((object) => object !== undefined),
    texts: {
      known: history?.report.known,
      recorded: history?.recorded,
      status,
      backup,
      events: events.some(Boolean) ? inTimeOrder(events.flatMap((some) => some ?? [])) : undefined,
      notes: omissions.notes,
    },
  };
}
