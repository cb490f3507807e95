import { Nodes } from '../../../api/core.js';
import { Annotation, Label } from '../../../api/names.js';
import { isA } from '../../../api/resource.js';
import { RKE2Configs } from '../../../api/rke2-config.js';
import { type RKE2ControlPlane, RKE2ControlPlanes } from '../../../api/rke2-control-plane.js';
import type { Distro } from '../../model/model.js';
import { admission } from './admission.js';
import { asMadeFor } from './compare.js';
import { DELETION_DEFAULTS, meaning, respell } from './defaults.js';
import { Rke2Hook } from './names.js';
import { AGENT_HEALTHY, agentHealth, housekeeping, memberRemoval, NODE_METADATA, nodeMetadata } from './nodes.js';
import { redact } from './redact.js';
import { availableServerIPs, isOffered, joinObstacle } from './registration.js';
import { BOOTSTRAP_FIELDS, resolveSpec } from './resolved-spec.js';
import { fromV1beta1 } from './v1beta1.js';

export const rke2: Distro = {
  controlPlanes: RKE2ControlPlanes,
  bootstrapConfigs: RKE2Configs,
  // Old releases of upstream misspelt it.
  finalizers: ['rke2.controlplane.cluster.x-k8s.io', 'rke2.controleplane.cluster.x-k8s.io'],
  hook: Rke2Hook.cleanup,
  // The kubelet stops with its member, so a drain that an older core began again would never end.
  onRelease: { [Annotation.excludeDrain]: 'true', [Annotation.excludeVolumeWait]: 'true' },
  fieldManager: 'rke2controlplane',
  quietPeriodMs: 30_000,
  clientAuthority: 'cca',
  untypedKubeconfig: true,
  renewingPort: 6443,
  gatesReadiness: false,
  deletionDefaults: DELETION_DEFAULTS,
  staticPods: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'].map((component) => ({
    component,
    condition: AGENT_HEALTHY,
  })),
  componentHealth: agentHealth,
  workloadObjects: [],
  redact,
  resolveSpec: (plane) => resolveSpec(plane as RKE2ControlPlane),
  asMadeFor: (plane, machine, config) => asMadeFor(plane as RKE2ControlPlane, machine, config),
  fieldsReadLive: ['spec.serverConfig', 'spec.manifestsConfigMapReference'],
  bootstrapFields: BOOTSTRAP_FIELDS,
  versionSuffix: '+rke2r1',
  lenientTemplates: true,
  olderVersions: { v1beta1: fromV1beta1 },
  admission: (plane) => admission(plane as RKE2ControlPlane),
  meaning: (plane) => meaning(plane as RKE2ControlPlane),
  respell,
  // A server labels its Node once it is up and can take registrations.
  isInitialized: (workload) =>
    workload.some((object) => isA(Nodes, object) && object.metadata.labels?.[Label.controlPlaneNode] !== undefined),
  nodeOfMember: (name) => name.replace(/-[0-9a-f]{8}$/, ''),
  // The client port serves gRPC alone. The TLS port comes first, since only there does etcd prove who is answering.
  etcdMetricsPorts: [
    { port: 2382, tls: true },
    { port: 2381, tls: false },
  ],
  memberRemoval,
  nodeSetup: { condition: NODE_METADATA, judge: nodeMetadata },
  housekeeping,
  joinObstacle,
  isOffered,
  status(full, s, machines) {
    const { selector: _selector, versions: _versions, deprecated: _deprecated, lastRemediation, ...common } = full;
    const addresses = availableServerIPs(s, machines);
    const { time, ...repair } = lastRemediation ?? {};
    return Object.assign(common, {
      lastRemediation: time ? ({ ...repair, timestamp: time } as typeof lastRemediation) : lastRemediation,
      availableServerIPs: addresses.length > 0 ? addresses : undefined,
    });
  },
};
