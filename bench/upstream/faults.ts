import { setTimeout as sleep } from 'node:timers/promises';
import { type Pod, Pods } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Annotation, HANDED_OVER } from '../../src/api/names.js';
import { annotationOf } from '../../src/api/objects.js';
import { WorkloadPool } from '../../src/clients/workload/pool.js';
import type { Workload } from '../../src/clients/workload/workload.js';
import { upstreamReportsPause } from '../../src/control-plane/model/pause.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { rounded } from '../meter.js';
import { startQuorate, startUpstream, withControllers } from './controllers.js';
import type { Side } from './options.js';
import type { View } from './planes.js';
import { awaitFirstReconcile, awaitQuiet } from './quiet.js';
import { bySide, median, planesFor, progress, type Scenario, turns } from './rounds.js';
import type { Site } from './site.js';

const ETCD = 'etcd.inmemory.infrastructure.cluster.x-k8s.io';
/** Longer than upstream's longest retry after a pass, which would pass for its noticing a fault. */
const IDLE_MS = 35_000;
const BETWEEN_MS = 3_000;

interface Fault {
  kind: string;
  component: string;
  cause(workload: Workload, victim: Pod): Promise<unknown>;
  /** The conditions that would show it. */
  ofMachine: string;
  ofPlane: string;
}

const FAULTS: Fault[] = [
  {
    kind: 'pod',
    component: 'kube-scheduler',
    cause: ({ kube }, { metadata: { namespace, name } }) =>
      kube.patch(
        Pods,
        { namespace, name },
        { status: { phase: 'Failed', conditions: [{ type: 'Ready', status: 'False' }] } },
      ),
    ofMachine: 'SchedulerPodHealthy',
    ofPlane: 'ControlPlaneComponentsHealthy',
  },
  // All that the provider can fake: the member fails every call and is no longer listed, while its pod stays Ready.
  {
    kind: 'member',
    component: 'etcd',
    async cause({ etcd }, { spec }) {
      const client = etcd(spec?.nodeName ?? '');
      // The provider's status does not say whose it is.
      const member = (await client.members()).find(({ name }) => name === spec?.nodeName);
      await client.removeMember(member?.id ?? '');
    },
    ofMachine: 'EtcdMemberHealthy',
    ofPlane: 'EtcdClusterHealthy',
  },
];

interface Round {
  side: Side;
  kind: string;
  /** Null for a fault that did not show within the patience. */
  seconds: number | null;
  shownAs?: string;
  /** Upstream's resync counts from its start, so a later fault waits less for it. */
  upstreamUptimeSeconds: number;
}

/** Each fault gets a cluster of its own and both controllers run at once, so upstream's resync is awaited only once. */
export const faults: Scenario = async (site, options, save) => {
  const planned = FAULTS.flatMap((fault) => turns(options).map(({ side }) => ({ side, fault })));
  const names = await planesFor(site, options, planned.length);
  const trials = planned.map((trial, index) => ({ ...trial, name: names[index] ?? '' }));
  const handedOver = trials.filter(({ side }) => side === 'quorate');
  const rounds: Round[] = [];

  await withControllers(async (start) => {
    const upstream = await start(startUpstream(site));
    const upSince = performance.now();
    await awaitFirstReconcile([upstream], site.planes.names.length);
    await awaitQuiet(site, [upstream]);
    await Promise.all(handedOver.map(({ name }) => handOver(site, name)));
    const quorate = await start(startQuorate(site));
    await awaitFirstReconcile([quorate], handedOver.length);
    await awaitQuiet(site, [upstream, quorate]);
    await sleep(Math.max(0, site.planes.changedAt + IDLE_MS - performance.now()));

    progress(`injecting ${trials.length} faults, and waiting up to ${options.patience} s for each`);
    await Promise.all(
      trials.map(async ({ side, fault, name }, index) => {
        await sleep(index * BETWEEN_MS);
        const early = symptom(site.planes.view(name), fault);
        if (early) throw new Error(`${name} shows ${early} before its fault`);
        const at = await inject(site, name, fault);
        const shownAs = await site.planes.find(name, (view) => symptom(view, fault), options.patience * 1000);
        const seconds = shownAs ? rounded((performance.now() - at) / 1000, 2) : null;
        rounds.push({
          side,
          kind: fault.kind,
          seconds,
          shownAs,
          upstreamUptimeSeconds: rounded((at - upSince) / 1000),
        });
        save({ patienceSeconds: options.patience, ...byKind(rounds) });
        progress(`${fault.kind}, ${side}: ${shownAs ? `${seconds} s, as ${shownAs}` : 'never shown'}`);
      }),
    );
  });
};

async function handOver({ management, planes }: Site, name: string): Promise<void> {
  const metadata = { annotations: { [Annotation.paused]: HANDED_OVER } };
  await management.client.patch(KubeadmControlPlanes, { namespace: name, name }, { metadata });
  await planes.until(name, 'handed over', ({ plane }) => upstreamReportsPause(plane));
}

/** Resolves with the time at which the fault was sent. */
async function inject({ management }: Site, name: string, { component, cause }: Fault): Promise<number> {
  const pool = new WorkloadPool(management.client);
  try {
    const workload = await pool.connect({ namespace: name, name, uid: name });
    // The provider holds no elections, so the leader is spared: the one that has led since the latest time.
    const ledFrom = (pod: Pod): string => annotationOf(pod, `${ETCD}/leader-from`) ?? '';
    const pods = await workload.kube.list(Pods, { namespace: 'kube-system', labels: { component } });
    const [victim] = pods.toSorted((a, b) => ledFrom(a).localeCompare(ledFrom(b)));
    if (!victim) throw new Error(`${name} has no ${component} pod`);
    const at = performance.now();
    await cause(workload, victim);
    return at;
  } finally {
    pool.close();
  }
}

function symptom({ plane, machines }: View, { ofMachine, ofPlane }: Fault): string | undefined {
  const conditions = [...machines.map((machine) => conditionOf(machine, ofMachine)), conditionOf(plane, ofPlane)];
  const found = conditions.find((condition) => condition && condition.status !== 'True');
  return found && `${found.type}=${found.status} (${found.reason})`;
}

function byKind(rounds: Round[]): object {
  const ofKind = (kind: string): Round[] => rounds.filter((round) => round.kind === kind);
  return Object.fromEntries(FAULTS.map(({ kind }) => [kind, bySide(ofKind(kind), summaryOf)]));
}

function summaryOf(rounds: Round[]): object {
  const times = rounds.map(({ seconds }) => seconds ?? Infinity);
  const known = (seconds: number): number | null => (Number.isFinite(seconds) ? seconds : null);
  return {
    medianSeconds: known(median(times)),
    worstSeconds: known(Math.max(...times)),
    neverShown: rounds.filter(({ seconds }) => seconds === null).length,
  };
}
