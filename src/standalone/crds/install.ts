import { setTimeout as sleep } from 'node:timers/promises';
import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { Clusters } from '../../api/cluster.js';
import { CustomResourceDefinitions } from '../../api/core.js';
import { MachineDrainRules } from '../../api/drain-rule.js';
import { MachineHealthChecks } from '../../api/health-check.js';
import { KubeadmConfigs, KubeadmConfigTemplates } from '../../api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../api/kubeadm-control-plane.js';
import { Machines } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, hasAnnotation } from '../../api/objects.js';
import { MachineDeployments, MachineSets } from '../../api/pool.js';
import type { Resource } from '../../api/resource.js';
import { ClusterRestores } from '../../api/restore.js';
import { RolloutApprovals } from '../../api/rollout-approval.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { ignoring, type Kube } from '../../clients/kube/kube.js';
import { Misconfigured } from '../../clients/kube/misconfigured.js';
import { type Definition, definitionOf } from './definition.js';

const ESTABLISH_DEADLINE_MS = 60_000;
const POLL_MS = 100;

const Definitions: Resource<Definition> = CustomResourceDefinitions;

/** The kinds that Cluster API would have installed, and Quorate's own. */
export const standaloneResources: Resource[] = [
  Clusters,
  Machines,
  MachineSets,
  MachineDeployments,
  MachineDrainRules,
  MachineHealthChecks,
  KubeadmControlPlanes,
  KubeadmConfigs,
  KubeadmConfigTemplates,
  RolloutPolicies,
  RolloutApprovals,
  BackupPolicies,
  BackupStatuses,
  ClusterRestores,
];

/** Creates or updates the CRDs of some kinds, and waits until they are served. Current ones are not written. */
export async function installCrds(management: Kube, resources: Resource[]): Promise<void> {
  const lookUp = async (wanted: Definition) => ({ wanted, found: await management.get(Definitions, wanted.metadata) });
  const pairs = await Promise.all(resources.map(definitionOf).map(lookUp));
  // Ours have fewer fields and versions than upstream's, so replacing one would cut data out of its objects.
  const foreign = pairs.find(({ found }) => found && !hasAnnotation(found, Annotation.crdDigest));
  if (foreign)
    throw new Misconfigured(
      `CRD ${foreign.wanted.metadata.name} was not installed by Quorate. Where Cluster API is installed, run without --standalone.`,
    );

  for (const { wanted, found } of pairs) {
    const { metadata, spec } = wanted;
    if (!found) await management.create(Definitions, wanted).catch(ignoring('AlreadyExists'));
    else if (annotationOf(found, Annotation.crdDigest) !== annotationOf(wanted, Annotation.crdDigest))
      await management.patch(Definitions, { name: metadata.name, uid: found.metadata.uid }, { metadata, spec });
  }
  for (const { wanted } of pairs) await established(management, wanted.metadata.name);
}

async function established(management: Kube, name: string): Promise<void> {
  for (const deadline = Date.now() + ESTABLISH_DEADLINE_MS; ; await sleep(POLL_MS)) {
    const conditions = (await management.get(Definitions, { name }))?.status?.conditions ?? [];
    if (conditions.some(({ type, status }) => type === 'Established' && status === 'True')) return;
    const causes = conditions.filter(({ status }) => status === 'False').map(({ message }) => message);
    if (Date.now() > deadline) throw new Error([`CRD ${name} is not established`, ...causes].join(': '));
  }
}
