import type { Pod } from '../../api/core.js';
import type { OwnerReference } from '../../api/meta.js';
import { ignoring } from '../../clients/kube/kube.js';
import { conditionOf, timestamp } from '../../objects/conditions.js';
import type { Api } from './api.js';
import type { StaticPod } from './static-pods.js';

const MIRROR = 'kubernetes.io/config.mirror';

interface Host {
  node: OwnerReference;
  address: string;
}

type ProcessState = Pick<StaticPod, 'running' | 'started' | 'ready' | 'starts' | 'startedAt'>;
type BoundPod = Pod & { status?: { containerStatuses?: { restartCount: number; started?: boolean }[] } };

/** Nothing runs any other pod. Each is only marked as running, so that controllers and drains see a normal Node. */
function simulatedState({ metadata }: Pod): ProcessState {
  const startedAt = Date.parse(metadata.creationTimestamp ?? '');
  return { running: true, started: true, ready: true, starts: 1, startedAt };
}

/** Mirrors the static pods, reports the status of every pod on the Node, and finishes deletions. */
export async function syncPods(api: Api, host: Host, staticPods: StaticPod[]): Promise<void> {
  const selector = encodeURIComponent(`spec.nodeName=${host.node.name}`);
  const { items } = await api.call<{ items: BoundPod[] }>('GET', `/api/v1/pods?fieldSelector=${selector}`);
  const hashOf = (pod: Pod): string | undefined => pod.metadata.annotations?.[MIRROR];

  const existing = items.map(async (pod) => {
    const state = hashOf(pod) ? staticPods.find(({ hash }) => hash === hashOf(pod)) : simulatedState(pod);
    if (state && !pod.metadata.deletionTimestamp) return report(api, host, pod, state);
    const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await api.call('DELETE', pathOf(pod), options).catch(ignoring('NotFound'));
  });
  // A changed manifest has no mirror pod until the next sync, which makes one with a new UID.
  const missing = staticPods
    .filter((pod) => !items.some(({ metadata }) => metadata.name === mirrorName(host, pod)))
    .map(async (pod) => report(api, host, await createMirror(api, host, pod), pod));
  await Promise.all([...existing, ...missing]);
}

function mirrorName({ node }: Host, { manifest }: StaticPod): string {
  return `${manifest.metadata.name}-${node.name}`;
}

function createMirror(api: Api, host: Host, pod: StaticPod): Promise<BoundPod> {
  const [{ node }, { metadata, spec }] = [host, pod.manifest];
  return api.call('POST', `/api/v1/namespaces/${metadata.namespace ?? 'default'}/pods`, {
    metadata: {
      name: mirrorName(host, pod),
      labels: metadata.labels,
      annotations: { ...metadata.annotations, [MIRROR]: pod.hash, 'kubernetes.io/config.source': 'file' },
      ownerReferences: [{ ...node, controller: true }],
    },
    spec: { ...spec, nodeName: node.name, tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] },
  });
}

async function report(api: Api, { address }: Host, pod: BoundPod, state: ProcessState): Promise<void> {
  const { running, started, ready, starts } = state;
  const startedAt = running ? timestamp(state.startedAt) : undefined;
  const restartCount = Math.max(0, starts - 1);
  const status = ready ? 'True' : 'False';
  const [last] = pod.status?.containerStatuses ?? [];
  const before = conditionOf(pod, 'Ready');
  const sameProcess = last?.restartCount === restartCount && last.state?.running?.startedAt === startedAt;
  if (before?.status === status && sameProcess && last.started === started) return;

  const stands = before?.status === status && (sameProcess || !ready);
  const lastTransitionTime = stands ? before.lastTransitionTime : timestamp(Date.now());
  const waiting = { reason: starts ? 'CrashLoopBackOff' : 'ContainerCreating' };
  await api.call('PATCH', `${pathOf(pod)}/status`, {
    metadata: { uid: pod.metadata.uid },
    status: {
      phase: starts ? 'Running' : 'Pending',
      hostIP: address,
      conditions: ['ContainersReady', 'Ready'].map((type) => ({ type, status, lastTransitionTime })),
      containerStatuses: pod.spec?.containers?.map(({ name, image }) => ({
        name,
        image,
        ready,
        restartCount,
        started,
        state: running ? { running: { startedAt } } : { waiting },
      })),
    },
  });
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
