import type { Pod } from '../../api/core.js';
import type { OwnerReference } from '../../api/meta.js';
import { ignoring } from '../../kube/kube.js';
import { conditionOf, timestamp } from '../../plan/conditions.js';
import type { Api } from './api.js';
import type { StaticPod } from './static-pods.js';

const MIRROR = 'kubernetes.io/config.mirror';

interface Host {
  node: OwnerReference;
  address: string;
}

type ProcessState = Pick<StaticPod, 'running' | 'ready' | 'starts'>;
type BoundPod = Pod & { status?: { containerStatuses?: { restartCount: number; started?: boolean }[] } };

/** Nothing runs any other pod. Each is only marked as running, so that controllers and drains see a normal Node. */
const PRETENDED: ProcessState = { running: true, ready: true, starts: 1 };

/** Mirrors the static pods, reports the status of every pod on the Node, and finishes deletions. */
export async function syncPods(api: Api, host: Host, staticPods: StaticPod[]): Promise<void> {
  const selector = encodeURIComponent(`spec.nodeName=${host.node.name}`);
  const { items } = await api.call<{ items: BoundPod[] }>('GET', `/api/v1/pods?fieldSelector=${selector}`);
  const hashOf = (pod: Pod): string | undefined => pod.metadata.annotations?.[MIRROR];

  const existing = items.map(async (pod) => {
    const state = hashOf(pod) ? staticPods.find(({ hash }) => hash === hashOf(pod)) : PRETENDED;
    if (state && !pod.metadata.deletionTimestamp) return report(api, host, pod, state);
    const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await api.call('DELETE', pathOf(pod), options).catch(ignoring('NotFound'));
  });
  const missing = staticPods
    .filter(({ hash }) => !items.some((pod) => hashOf(pod) === hash))
    .map(async (pod) => report(api, host, await createMirror(api, host, pod), pod));
  await Promise.all([...existing, ...missing]);
}

function createMirror(api: Api, { node }: Host, { manifest: { metadata, spec }, hash }: StaticPod): Promise<BoundPod> {
  return api.call('POST', `/api/v1/namespaces/${metadata.namespace ?? 'default'}/pods`, {
    metadata: {
      name: `${metadata.name}-${node.name}`,
      labels: metadata.labels,
      annotations: { ...metadata.annotations, [MIRROR]: hash, 'kubernetes.io/config.source': 'file' },
      ownerReferences: [{ ...node, controller: true }],
    },
    spec: { ...spec, nodeName: node.name, tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] },
  });
}

async function report(api: Api, { address }: Host, pod: BoundPod, state: ProcessState): Promise<void> {
  const { running, ready, starts } = state;
  const restartCount = Math.max(0, starts - 1);
  const status = ready ? 'True' : 'False';
  const [last] = pod.status?.containerStatuses ?? [];
  const stands = conditionOf(pod, 'Ready')?.status === status && last?.started === running;
  if (stands && last.restartCount === restartCount) return;

  const now = timestamp(Date.now());
  const waiting = { reason: starts ? 'CrashLoopBackOff' : 'ContainerCreating' };
  await api.call('PATCH', `${pathOf(pod)}/status`, {
    metadata: { uid: pod.metadata.uid },
    status: {
      phase: starts ? 'Running' : 'Pending',
      hostIP: address,
      conditions: ['ContainersReady', 'Ready'].map((type) => ({ type, status, lastTransitionTime: now })),
      containerStatuses: pod.spec?.containers?.map(({ name, image }) => ({
        name,
        image,
        ready,
        restartCount,
        started: running,
        state: running ? { running: { startedAt: now } } : { waiting },
      })),
    },
  });
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
