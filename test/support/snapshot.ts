import { observe } from '../../src/control-plane/observe/observation.js';
import { snapshotFaults } from '../../src/control-plane/observe/validate.js';
import { plan } from '../../src/control-plane/plan.js';

// Snapshots of Cluster `site` with control plane `cp`, as upstream's controllers would have left it.

export const MINUTE = 60;
export const DAY = 86_400;
export const HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup';

const NOW = Date.parse('2027-03-01T08:00:00Z');
const CORE = 'cluster.x-k8s.io/v1beta2';
const INFRA = 'infrastructure.cluster.x-k8s.io';
const SERVER = 'node-role.kubernetes.io/control-plane';
const OWNER = { apiVersion: `controlplane.${CORE}`, kind: 'KubeadmControlPlane', name: 'cp', uid: 'uid-cp' };

export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString().replace('.000', '');

export const conditions = (states) =>
  Object.entries(states).map(([type, state]) => {
    const [status, reason = type] = String(state).split(' ');
    return { type, status, reason, message: '', lastTransitionTime: ago(DAY) };
  });

export function object(apiVersion, kind, name, { metadata = {}, ...rest } = {}) {
  return { apiVersion, kind, metadata: { name, namespace: 'default', uid: `uid-${name}`, ...metadata }, ...rest };
}

/** Sets a dotted path, in which a number is a list's index. */
export function set(target, path, value) {
  const [key, ...rest] = path.split('.');
  target[key] = rest.length ? set(target[key] ?? (/^\d/.test(rest[0]) ? [] : {}), rest.join('.'), value) : value;
  return target;
}

/** Traits of a Machine. Its `member`, `node` and `nodeRef` are absent when false. */
export const marked = { conditions: { HealthCheckSucceeded: 'False', OwnerRemediated: 'False' } };
export const dead = { node: 'Unknown', member: { health: 'unknown', connected: false } };
export const booting = { node: false, nodeRef: false, member: false, age: MINUTE };
export const draining = { deleting: 'DrainingNode' };
export const drained = { deleting: 'WaitingForPreTerminateHook' };
export const learner = { name: '', isLearner: true, health: 'unknown', connected: undefined };
export const times = (count, traits = {}) => Array.from({ length: count }, () => traits);

const EXTERNAL = { endpoints: ['https://etcd.example:2379'], caFile: '/ca', certFile: '/crt', keyFile: '/key' };

/**
 * Machines are m1, m2, ..., oldest first, with members 1, 2, ..., and were made from `config` and v1.33.4.
 * `spec` holds the paths that were edited since.
 */
export function site({ machines = times(3), config = {}, spec = {}, external = false, ...more } = {}) {
  const { domains = [], healthCheck = false, strays = [], initialized = true } = more;
  const made = structuredClone(config);
  if (external) set(made, 'clusterConfiguration.etcd.external', EXTERNAL);
  const infrastructureRef = { apiGroup: INFRA, kind: 'HostTemplate', name: 'small' };
  const cluster = object(CORE, 'Cluster', 'site', {
    spec: { controlPlaneEndpoint: { host: 'api.example', port: 6443 } },
    status: {
      initialization: { controlPlaneInitialized: initialized },
      failureDomains: domains.map((name) => ({ name, controlPlane: !name.startsWith('workers') })),
    },
  });
  const ofCluster = { ownerReferences: [{ apiVersion: CORE, kind: 'Cluster', name: 'site', uid: 'uid-site' }] };
  const healthy = { Available: 'True', EtcdClusterHealthy: 'True', ControlPlaneComponentsHealthy: 'True' };
  const plane = object(OWNER.apiVersion, OWNER.kind, 'cp', {
    metadata: { ...ofCluster, generation: 2, annotations: {}, finalizers: ['kubeadm.controlplane.cluster.x-k8s.io'] },
    spec: { version: 'v1.33.4', replicas: 3, machineTemplate: { spec: { infrastructureRef } } },
    status: initialized ? { conditions: conditions(healthy) } : undefined,
  });
  plane.spec.kubeadmConfigSpec = structuredClone(made);
  for (const [path, value] of Object.entries(spec)) set(plane.spec, path, value);

  const secrets = ['ca', 'etcd', 'proxy', 'sa', 'kubeconfig', ...(external ? ['apiserver-etcd-client'] : [])];
  const parts = machines.map((traits, index) => machine(index + 1, traits, made, external));
  const members = [...parts.flatMap((part) => part.member || []), ...strays.map((stray, i) => member(90 + i, stray))];
  const leaderId = members.find(({ health }) => health === 'healthy')?.id ?? null;
  const stored = object('v1', 'ConfigMap', 'kubeadm-config', {
    data: { ClusterConfiguration: 'kubernetesVersion: v1.33.4' },
  });
  const check = { spec: { clusterName: 'site', selector: { matchLabels: { 'cluster.x-k8s.io/control-plane': '' } } } };
  const snapshot = {
    apiVersion: 'quorate.dev/v1alpha1',
    kind: 'Snapshot',
    takenAt: ago(0),
    management: [
      cluster,
      plane,
      object(`${INFRA}/v1beta2`, infrastructureRef.kind, infrastructureRef.name, { metadata: ofCluster }),
      ...(healthCheck ? [object(CORE, 'MachineHealthCheck', 'check', check)] : []),
      ...secrets.map((purpose) =>
        object('v1', 'Secret', `site-${purpose}`, {
          metadata: { annotations: {}, ownerReferences: [{ ...OWNER, controller: true }] },
          type: 'cluster.x-k8s.io/secret',
          data: { 'tls.crt': '', 'tls.key': '' },
        }),
      ),
      ...parts.flatMap((part) => part.management),
    ],
    workload: initialized
      ? {
          objects: [stored, ...parts.flatMap((part) => part.workload)],
          etcd: external ? undefined : { leaderId, members },
        }
      : undefined,
  };
  return JSON.parse(JSON.stringify(snapshot));
}

function member(number, traits) {
  const peerURLs = [`https://192.0.2.${number}:2380`];
  return {
    id: `${number}`,
    name: `m${number}`,
    peerURLs,
    health: 'healthy',
    connected: true,
    isLearner: false,
    ...traits,
  };
}

function machine(number, traits, made, external) {
  const { node = 'True', nodeRef = true, age = 300 * DAY - number, version = 'v1.33.4', deleting, failing } = traits;
  const name = `m${number}`;
  const { initConfiguration, joinConfiguration, ...bootstrap } = structuredClone(made);
  set(bootstrap, 'clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode', true);
  if (traits.init) bootstrap.initConfiguration = initConfiguration;
  else bootstrap.joinConfiguration = { controlPlane: {}, ...joinConfiguration };

  const ready = node === 'True' ? 'True' : 'Unknown';
  const states = { Ready: ready, Available: ready, EtcdMemberHealthy: ready, APIServerPodHealthy: ready };
  const metadata = {
    creationTimestamp: ago(age),
    deletionTimestamp: deleting && ago(traits.deletedFor ?? MINUTE),
    labels: { 'cluster.x-k8s.io/cluster-name': 'site', 'cluster.x-k8s.io/control-plane': '' },
    annotations: { [HOOK]: '', ...traits.annotations },
    ownerReferences: traits.owners ?? [{ ...OWNER, controller: true }],
  };
  const clonedFrom = {
    'cluster.x-k8s.io/cloned-from-name': 'small',
    'cluster.x-k8s.io/cloned-from-groupkind': `HostTemplate.${INFRA}`,
  };
  const management = [
    object(CORE, 'Machine', name, {
      metadata,
      spec: {
        clusterName: 'site',
        version,
        failureDomain: traits.domain,
        bootstrap: { configRef: { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'KubeadmConfig', name } },
        infrastructureRef: { apiGroup: INFRA, kind: 'Host', name },
      },
      status: {
        nodeRef: nodeRef ? { name } : undefined,
        addresses: [{ type: 'InternalIP', address: `192.0.2.${number}` }],
        certificatesExpiryDate: traits.expiresIn && ago(-traits.expiresIn),
        conditions: conditions({ ...states, ...(deleting && { Deleting: `True ${deleting}` }), ...traits.conditions }),
      },
    }),
    object(`bootstrap.${CORE}`, 'KubeadmConfig', name, { spec: bootstrap }),
    object(`${INFRA}/v1beta2`, 'Host', name, { metadata: { annotations: clonedFrom } }),
  ];
  const components = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', ...(external ? [] : ['etcd'])];
  const workload = [
    object('v1', 'Node', name, {
      metadata: { creationTimestamp: ago(age), labels: { [SERVER]: '' } },
      spec: { taints: [{ key: SERVER, effect: 'NoSchedule' }] },
      status: { conditions: conditions({ Ready: node }) },
    }),
    ...(traits.pods ?? components).map((component) =>
      object('v1', 'Pod', `${component}-${name}`, {
        metadata: { labels: { component } },
        status: { phase: 'Running', conditions: conditions({ Ready: component === failing ? 'False' : 'True' }) },
      }),
    ),
  ];
  return {
    management,
    workload: node ? workload : [],
    member: traits.member !== false && member(number, traits.member),
  };
}

export function find(snapshot, kind, name) {
  const objects = [...snapshot.management, ...(snapshot.workload?.objects ?? [])];
  return objects.find((found) => found.kind === kind && (name ?? found.metadata.name) === found.metadata.name);
}

export function without(snapshot, ...names) {
  return { ...snapshot, management: snapshot.management.filter(({ metadata }) => !names.includes(metadata.name)) };
}

export function planOf(snapshot) {
  const faults = snapshotFaults(snapshot);
  if (faults.length > 0) throw new Error(faults.join('\n'));
  // The planner remembers what it made of each object, and tests edit theirs.
  return plan(observe(structuredClone(snapshot)));
}

/** The next step in short, such as `deleteMachine m1` or `wait Join`. */
export function stepOf(snapshot) {
  const { action, code, memberId, machine: name, failureDomain } = planOf(snapshot).next;
  return [action, code ?? memberId ?? name ?? failureDomain].filter(Boolean).join(' ');
}

/** The kubelets of these Machines restarted so many seconds ago, and have yet to probe containers that run. */
export function afterKubeletRestart(snapshot, names, seconds = 5) {
  for (const { kind, metadata, status } of snapshot.workload.objects) {
    if (kind !== 'Pod' || !names.some((name) => metadata.name.endsWith(`-${name}`))) continue;
    status.containerStatuses = [{ started: false, state: { running: { startedAt: ago(DAY) } } }];
    status.conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: ago(seconds) }];
  }
  return snapshot;
}
