import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import { Namespaces, Nodes, Pods } from '../../src/api/core.js';
import { refOf } from '../../src/api/objects.js';
import type { Distro } from '../../src/distros/distro.js';
import type { KubeClient } from '../../src/kube/client.js';
import { Informer } from '../../src/kube/informer.js';
import { CONTROL_PLANE_NODES, etcdNodes, readEtcd, STATIC_PODS } from '../../src/observe/read.js';
import { Relevant } from '../../src/observe/relevant.js';
import type { Watching } from '../role.js';
import { probe, trouble } from './probe.js';

/** Follows a workload cluster's control plane Nodes, static pods and etcd, until aborted. */
export function watchWorkload(
  { workloads, log, signal }: Pick<Watching, 'workloads' | 'log' | 'signal'>,
  distro: Distro,
  cluster: Cluster,
  onChange: () => void,
): void {
  const ref = refOf(cluster);
  const connect = async (): Promise<KubeClient> => (await workloads.connect(ref)).kube;
  // The probe reports an outage, and the control plane's status says so.
  const onError = (error: unknown): void => log.debug({ cluster: ref.name, cause: causeOf(error) }, 'watch broke');
  const nodes = new Informer(connect, Nodes, { selection: CONTROL_PLANE_NODES, signal, onError });
  const pods = new Informer(connect, Pods, { selection: STATIC_PODS, signal, onError });
  nodes.onRelevantChange(Relevant.node, onChange);
  pods.onRelevantChange(Relevant.pod, onChange);

  void probe(
    async () => {
      const workload = await workloads.connect(ref);
      await workload.kube.get(Namespaces, { name: 'kube-system' });
      if (etcdNodes(pods.all()).length === 0) return 'no etcd pods';
      const { leaderId, members } = await readEtcd({ sleep }, distro, workload, pods.all());
      // Who leads changes nothing in status, and a removal looks for itself.
      const answer = JSON.stringify(members.toSorted((a, b) => a.id.localeCompare(b.id)));
      const well = leaderId && members.every(({ health, alarms }) => health === 'healthy' && !alarms?.length);
      return well ? answer : trouble(answer);
    },
    onChange,
    signal,
  );
}
