// What a real kubelet does beside reporting health. No random story draws these.
import { Clusters } from '../../../src/api/cluster.js';
import { Nodes, Pods } from '../../../src/api/core.js';
import { MachineHealthChecks } from '../../../src/api/health-check.js';
import { Machines } from '../../../src/api/machine.js';
import { CLOUD_TAINT, Label } from '../../../src/api/names.js';
import { asOwner } from '../../../src/api/objects.js';
import { conditionOf, timestamp } from '../../../src/objects/conditions.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { planHealth } from '../../../src/standalone/health/plan.js';
import { MINUTE, SECOND } from '../clock.js';
import { CLUSTER, OF_CLUSTER, objectOf } from '../world/manifests.js';
import { blow, duration, type Event, type Stage } from './stage.js';

/** How long after a restart each startup probe first runs. The controller manager's is neither first nor last. */
const PROBED_AFTER_MS = {
  etcd: 3000,
  'kube-controller-manager': 5000,
  'kube-scheduler': 8000,
  'kube-apiserver': 11_000,
};
const STOPPED_MS = 12 * SECOND;

const readiness = ({ world }: Stage, ready: boolean) => [
  { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(world.workloadNow) },
];
const running = (since: number) => [{ state: { running: { startedAt: timestamp(since) } } }];

function report(stage: Stage, component: string, host: string, ready: boolean, containerStatuses?: object[]): void {
  const { workload, hosts } = stage.world;
  stage.world.invariants.harmed.add(host);
  const name = `${component}-${hosts.get(host).nodeName}`;
  const stands = conditionOf(workload.get(Pods, name), 'Ready')?.status === (ready ? 'True' : 'False');
  const conditions = stands ? undefined : readiness(stage, ready);
  workload.update(Pods, name, { status: { conditions, containerStatuses } });
  blow(stage);
}

/** The modelled hosts leave their containers out of their pods' status. */
function showContainers({ world }: Stage): void {
  for (const pod of world.workload.list(Pods).filter(({ status }) => !status.containerStatuses)) {
    const containerStatuses = running(Date.parse(pod.metadata.creationTimestamp) - SECOND);
    world.workload.update(Pods, pod.metadata.name, { status: { containerStatuses } });
  }
}

function restartKubelet(stage: Stage, name: string, nodeStaysReady = false): void {
  const { clock, workload, deafKubelets, hosts } = stage.world;
  const { nodeName } = hosts.get(name);
  deafKubelets.add(name);
  blow(stage);
  clock.after(STOPPED_MS, () => {
    deafKubelets.delete(name);
    stage.world.invariants.harmed.add(name);
    // Its first report may come before it has asked the runtime. The host turns the Node ready again.
    if (!nodeStaysReady) workload.update(Nodes, nodeName, { status: { conditions: readiness(stage, false) } });
    blow(stage);
    for (const [component, afterMs] of Object.entries(PROBED_AFTER_MS)) {
      if (conditionOf(workload.get(Pods, `${component}-${nodeName}`), 'Ready')?.status !== 'True') continue;
      clock.after(SECOND, () => report(stage, component, name, false));
      clock.after(afterMs, () => report(stage, component, name, true));
    }
  });
}

/** The standalone health check itself, since the modelled one reads Nodes alone. It looks every two seconds. */
function checkCondition(stage: Stage, type: string, timeout: string): void {
  const { management, workload, clock } = stage.world;
  const cluster = management.get(Clusters, CLUSTER);
  const spec = {
    clusterName: CLUSTER,
    selector: { matchLabels: { [Label.controlPlane]: '' } },
    checks: { unhealthyMachineConditions: [{ type, status: 'False', timeoutSeconds: duration(timeout) / SECOND }] },
  };
  const metadata = { name: 'pods', labels: OF_CLUSTER, ownerReferences: [asOwner(cluster)] };
  const check = management.create(objectOf(MachineHealthChecks, metadata, { spec }));
  const until = clock.now + 30 * MINUTE;
  const look = (): void => {
    const { step } = planHealth({
      check,
      cluster,
      others: [],
      machines: management.list(Machines),
      nodes: { known: true, value: workload.list(Nodes) },
      now: clock.now,
      grace: DEFAULT_GRACE,
    });
    if (step?.name === 'MarkMachines') {
      for (const { object, patch } of step.effects) management.update(Machines, object.metadata.name, patch);
      stage.world.note('check', step.summary);
    }
    if (clock.now < until) clock.after(2 * SECOND, look);
  };
  look();
}

function setAddresses(stage: Stage, names: string, initialized: boolean): void {
  const { workload, hosts, deafKubelets } = stage.world;
  for (const name of names.split(' ')) {
    const { node, nodeName, address } = hosts.get(name);
    const taints = node.spec.taints.filter(({ key }) => key !== CLOUD_TAINT);
    workload.update(Nodes, nodeName, {
      spec: { taints: initialized ? taints : [...taints, { key: CLOUD_TAINT, value: 'true', effect: 'NoSchedule' }] },
      status: { addresses: [initialized ? { type: 'InternalIP', address } : { type: 'Hostname', address: nodeName }] },
    });
    deafKubelets[initialized ? 'delete' : 'add'](name);
  }
  blow(stage);
}

export const KUBELETS: Event[] = [
  [
    /^keep the Node ready through a kubelet restart on (\S+)$/,
    (stage, name) => {
      showContainers(stage);
      restartKubelet(stage, name, true);
    },
  ],
  [
    /^restart the kubelets? of (.+?)(?:, (\S+) apart)?$/,
    (stage, names, gap = '0s') => {
      showContainers(stage);
      for (const [index, name] of names.split(' ').entries())
        stage.world.clock.after(index * duration(gap), () => restartKubelet(stage, name));
    },
  ],
  [
    /^restart (\S+) on (\S+)$/,
    (stage, component, name) => {
      const { clock } = stage.world;
      showContainers(stage);
      report(stage, component, name, false, [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }]);
      clock.after(2 * SECOND, () => report(stage, component, name, false, running(stage.world.workloadNow)));
      clock.after(12 * SECOND, () => report(stage, component, name, true));
    },
  ],
  [
    /^fail the readiness probe of (\S+) on (\S+) for (\S+)$/,
    (stage, component, name, time) => {
      showContainers(stage);
      report(stage, component, name, false);
      stage.world.clock.after(duration(time), () => report(stage, component, name, true));
    },
  ],
  [/^fail a Machine whose (\w+) is False for (\S+)$/, checkCondition],
  [/^leave the address of (.+) to a cloud controller$/, (stage, names) => setAddresses(stage, names, false)],
  [/^run the cloud controller for (.+)$/, (stage, names) => setAddresses(stage, names, true)],
];
