interface Column {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  /** 1 shows only with `-o wide`. */
  priority?: 1;
}

/** How kubectl shows a kind, and whether `kubectl scale` works on it. */
interface Presentation {
  shortName?: string;
  scalable?: boolean;
  columns: Column[];
}

const text = (name: string, jsonPath: string): Column => ({ name, type: 'string', jsonPath });
const count = (name: string, jsonPath: string): Column => ({ name, type: 'integer', jsonPath });
const wide = (column: Column): Column => ({ ...column, priority: 1 });
const condition = (type: string, field = 'status'): Column =>
  text(type, `.status.conditions[?(@.type=="${type}")].${field}`);

const CLUSTER = text('Cluster', '.metadata.labels.cluster\\.x-k8s\\.io/cluster-name');
const PHASE = text('Phase', '.status.phase');
const VERSION = text('Version', '.spec.version');
const PROVISIONED = text('Provisioned', '.status.initialization.provisioned');
const POOL_VERSION = text('Version', '.spec.template.spec.version');
const REPLICAS = [
  count('Desired', '.spec.replicas'),
  count('Current', '.status.replicas'),
  count('Ready', '.status.readyReplicas'),
  count('Up-to-date', '.status.upToDateReplicas'),
];
const STALL_COLUMNS = [wide(condition('Waiting', 'message')), wide(condition('Blocked', 'message'))];

const BY_KIND: Record<string, Presentation> = {
  Cluster: {
    shortName: 'cl',
    columns: [
      condition('Available'),
      count('CP desired', '.status.controlPlane.desiredReplicas'),
      count('CP available', '.status.controlPlane.availableReplicas'),
      count('CP up-to-date', '.status.controlPlane.upToDateReplicas'),
      PHASE,
      wide(text('Endpoint', '.spec.controlPlaneEndpoint.host')),
    ],
  },
  Machine: {
    shortName: 'ma',
    columns: [
      text('Cluster', '.spec.clusterName'),
      text('Node', '.status.nodeRef.name'),
      wide(text('Provider ID', '.spec.providerID')),
      wide(text('Failure domain', '.spec.failureDomain')),
      condition('Ready'),
      { ...condition('UpToDate'), name: 'Up-to-date' },
      PHASE,
      VERSION,
    ],
  },
  MachineHealthCheck: { shortName: 'mhc', columns: [text('Cluster', '.spec.clusterName')] },
  MachineDrainRule: { columns: [text('Behavior', '.spec.drain.behavior'), count('Order', '.spec.drain.order')] },
  KubeadmControlPlane: {
    shortName: 'kcp',
    scalable: true,
    columns: [CLUSTER, condition('Available'), ...REPLICAS, VERSION, ...STALL_COLUMNS],
  },
  MachineDeployment: {
    shortName: 'md',
    scalable: true,
    columns: [CLUSTER, condition('Available'), ...REPLICAS, POOL_VERSION, ...STALL_COLUMNS],
  },
  MachineSet: { shortName: 'ms', scalable: true, columns: [CLUSTER, ...REPLICAS, POOL_VERSION] },
  KubeadmConfig: { columns: [CLUSTER, text('Data secret', '.status.dataSecretName')] },
  RolloutPolicy: {
    columns: [
      text('State', '.status.summary.state'),
      text('Wave', '.status.summary.wave'),
      count('Done', '.status.summary.counts.done'),
      count('Rolling', '.status.summary.counts.rolling'),
      count('Soaking', '.status.summary.counts.soaking'),
      count('Waiting', '.status.summary.counts.waiting'),
      count('Failed', '.status.summary.counts.failed'),
      text('Soak ends', '.status.summary.soakEndsAt'),
      text('Waits for', '.status.summary.reason'),
      condition('Valid'),
      condition('Halted'),
      condition('EmptyWave'),
      text('Next window', '.status.nextWindow'),
      wide(text('Turn', '.status.grants[*].controlPlane')),
      wide(text('Message', '.status.summary.message')),
    ],
  },
  RolloutApproval: {
    columns: [
      text('Policy', '.spec.policy'),
      text('Wave', '.spec.wave'),
      text('Action', '.spec.action'),
      text('By', '.spec.by'),
    ],
  },
  BackupPolicy: {
    columns: [
      text('Every', '.spec.schedule.every'),
      count('Control planes', '.status.controlPlanes'),
      count('Backed up', '.status.backedUp'),
      condition('Ready'),
      { ...condition('Ready', 'message'), name: 'Message' },
    ],
  },
  BackupStatus: {
    columns: [
      text('Policy', '.status.policy'),
      { name: 'Last backup', type: 'date', jsonPath: '.status.last.takenAt' },
      { name: 'Last change', type: 'date', jsonPath: '.status.chain.until' },
      text('Phase', '.status.running.phase'),
      text('Failure', '.status.failure.cause'),
    ],
  },
  ClusterRestore: {
    columns: [
      text('Control plane', '.spec.controlPlane.name'),
      PHASE,
      text('Recovery point', '.status.recoveryPoint.time'),
      text('Message', '.status.message'),
    ],
  },
  LocalCluster: { columns: [CLUSTER, PROVISIONED] },
  LocalMachine: { columns: [CLUSTER, PROVISIONED, text('Provider ID', '.spec.providerID')] },
};

export function presentationOf(kind: string): Presentation {
  const { columns = [], ...rest } = BY_KIND[kind] ?? {};
  return { ...rest, columns: [...columns, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }] };
}
