// Why a restore does not begin. The command and the worker ask the same questions.

import { endpointOf, topologyOf } from '../api/cluster.js';
import type { Secret } from '../api/core.js';
import type { KubeadmControlPlane } from '../api/kubeadm-control-plane.js';
import { Annotation, secretName } from '../api/names.js';
import { annotationOf, isDeleting } from '../api/objects.js';
import type { RestoreSpec } from '../api/restore.js';
import { listed } from '../api/text.js';
import { publicKeyOf } from '../backup/secrets.js';
import { secretText } from '../clients/kube/secret-data.js';
import { blocksIn } from '../clients/pki/inspect.js';
import { cannotMakeSeed } from '../control-plane/machines/replacement.js';
import { caProgressOf } from '../control-plane/model/ca.js';
import type { ControlPlaneState } from '../control-plane/model/model.js';
import { quorumOf } from '../control-plane/model/restore.js';
import { minorOf } from '../objects/versions.js';
import type { Contents } from './contents.js';

/** etcd does not document a start from a bare database file, so each release has to pass test/integration/restore.test.ts. */
export const ETCD_MINORS = ['3.4', '3.5', '3.6'];

/** These run a host's commands one by one, or not at all, so `exit` does not keep the seed from joining. */
const WITHOUT_SHELL = ['DockerMachineTemplate', 'DevMachineTemplate'];

/** What rules out any restore of this control plane. `managementUid` is that of the management cluster's kube-system. */
export function unrestorable(s: ControlPlaneState, managementUid: string | undefined): string | undefined {
  const { plane, cluster } = s;
  const { kind } = plane.spec.machineTemplate.spec.infrastructureRef;
  if (!s.distro.seedSpec) return `Quorate restores no ${plane.kind}. quorate explain gives RKE2's own procedure`;
  if (s.desired.externalEtcd) return 'it has external etcd, which Quorate does not restore';
  if ((plane as KubeadmControlPlane).spec.kubeadmConfigSpec?.format === 'ignition')
    return 'its hosts boot with Ignition, and only cloud-config can carry a restore';
  if (WITHOUT_SHELL.includes(kind)) return `the hosts of a ${kind} do not run their commands in one shell`;
  if (managementUid && annotationOf(plane, Annotation.clusterUid) === managementUid) return SELF_HOSTED;
  if (isDeleting(plane) || (cluster && isDeleting(cluster))) return 'it is being deleted';
  if (!cluster || !endpointOf(cluster)) return 'it has no Cluster with a control plane endpoint yet';
  if (s.unowned.length > 0) return `it does not own ${listed(s.unowned.map(({ metadata }) => metadata.name))} yet`;
  return undefined;
}

const SELF_HOSTED = 'it hosts its own management, which a restore would destroy. Restore it from another cluster';

/** Of a control plane that had no Machines. Cluster API never takes back that a Cluster is initialised. */
export const KEEPS_IDENTITY =
  "The control plane keeps the backup's CAs and identity. To use it for any other cluster, delete the Cluster and create it again.";

export function hasRoomForSeed({ replicas, desired }: ControlPlaneState): boolean {
  return replicas.length < desired.replicas + desired.maxSurge;
}

/** What the person has not agreed to, as things stand. */
export function lacksConsent(s: ControlPlaneState, spec: RestoreSpec): string | undefined {
  if (spec.evenWithQuorum || quorumOf(s) === 'lost') return undefined;
  if (s.replicas.length === 0)
    return 'no old host is known, so none can be destroyed. Once you are sure that none can come back, add --even-with-quorum';
  const why =
    quorumOf(s) === 'held'
      ? 'the cluster has quorum'
      : 'the cluster may be well behind a partition, since the infrastructure does not report enough hosts as off or gone';
  return `${why}. To destroy its hosts all the same, add --even-with-quorum`;
}

/** Asked once, when the restore begins. After a restore the Machines are others, so an old consent never fits again. */
export function cannotBegin(s: ControlPlaneState, spec: RestoreSpec): string | undefined {
  const unnamed = s.replicas.map(({ name }) => name).filter((name) => !spec.destroyMachines.includes(name));
  if (unnamed.length > 0)
    return `it does not name ${listed(unnamed)}, which would be destroyed. Run quorate restore again`;
  if (s.replicas.length === 0 && s.answers)
    return "a Kubernetes API answers at the endpoint, from hosts that are no Machine's. Switch them off for good first";
  if (!spec.fenceFirst && !hasRoomForSeed(s))
    return 'spec.replicas and maxSurge leave no room for a seed beside the old Machines. Add --fence-first';
  const obstacle = cannotMakeSeed({ ...s, initialized: false });
  return obstacle?.action === 'blocked' ? obstacle.reason.replace(/\.$/, '') : undefined;
}

export interface Origin extends Contents {
  etcdMinor?: string;
  /** By Secret, as in a manifest. */
  publicKeys?: Record<string, string>;
}

/** Without it, Cluster API's webhook lets no topology's version go down. */
const NO_VERSION_CHECK = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check=true';

export function versionMisfit({ desired, cluster }: ControlPlaneState, version: string): string | undefined {
  if (minorOf(version) === minorOf(desired.version)) return undefined;
  const cure =
    cluster && topologyOf(cluster)
      ? `Annotate the Cluster with ${NO_VERSION_CHECK}, and set its spec.topology.version to ${version}`
      : `Set it, and the machine template, to ${version}`;
  return `the data is of Kubernetes ${version}, and spec.version is ${desired.version}. ${cure}`;
}

/** Why this data is not for this control plane. `secrets` are those that the management cluster has now. */
export function misfit(
  s: ControlPlaneState,
  origin: Origin,
  secrets: Secret[],
  managementUid?: string,
): string | undefined {
  const { clusterUid, kubernetesVersion, etcdMinor, endpoint, rootCas, publicKeys = {} } = origin;
  const recorded = annotationOf(s.plane, Annotation.clusterUid);
  if (!clusterUid || !kubernetesVersion)
    return 'the data does not show which cluster and version it is of. It may be encrypted at rest, or not from kubeadm';
  if (clusterUid === managementUid) return SELF_HOSTED;
  if (recorded && recorded !== clusterUid)
    return `the data is of another cluster: its kube-system has the UID ${clusterUid}, and this one's ${recorded}`;
  if (etcdMinor && !ETCD_MINORS.includes(etcdMinor))
    return `the data is of etcd ${etcdMinor}, and a restore is proved only on ${listed(ETCD_MINORS)}`;

  const ca = secretName(s.cluster?.metadata.name ?? '', 'ca');
  const others = secrets
    .filter((secret) => {
      // During a rotation a Secret holds two, and data of either can be restored.
      const [{ name }, held] = [secret.metadata, blocksIn(secretText(secret, 'tls.crt') ?? '').map(publicKeyOf)];
      return name in publicKeys
        ? !held.includes(publicKeys[name])
        : name === ca && rootCas && !rootCas.some((pem) => held.includes(publicKeyOf(pem)));
    })
    .map(({ metadata }) => metadata.name);
  const rotated = caProgressOf(s.plane) && caProgressOf(s.plane)?.phase !== 'renew';
  const cure = rotated
    ? 'A rotation has dropped its keys. Use a later backup'
    : origin.publicKeys
      ? "If those are new, delete them, and the backup's take their place"
      : "A file holds none, so put the cluster's old Secrets back";
  if (others.length > 0) return `the data was written under other keys than those in Secret ${listed(others)}. ${cure}`;

  const configured = (s.plane as KubeadmControlPlane).spec.kubeadmConfigSpec?.clusterConfiguration
    ?.controlPlaneEndpoint;
  const wanted = configured || (s.cluster && endpointOf(s.cluster));
  const withPort = (address = ''): string => (/:\d+$/.test(address) ? address : `${address}:6443`);
  if (endpoint && withPort(endpoint) !== withPort(wanted))
    return `the data has the endpoint ${endpoint}, which its workers and new members use, and the Cluster has ${wanted}. Create the Cluster with the old one`;
  return versionMisfit(s, kubernetesVersion);
}
