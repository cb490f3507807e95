import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import { Namespaces, Nodes, Pods, type Secret } from '../../src/api/core.js';
import type { KubeObject } from '../../src/api/meta.js';
import { refOf } from '../../src/api/objects.js';
import { Pulse } from '../../src/clients/etcd/pulse.js';
import type { EtcdStream } from '../../src/clients/etcd/stream.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';
import type { Distro } from '../../src/control-plane/model/model.js';
import { CONTROL_PLANE_NODES, etcdNodes, readEtcd, STATIC_PODS } from '../../src/control-plane/read/read.js';
import { Kept, Relevant } from '../../src/control-plane/read/watched.js';
import { isTrue } from '../../src/objects/conditions.js';
import type { Watching } from '../role.js';
import type { DatabaseSizes } from './database-sizes.js';
import { NO_ANSWER, type Problem, probe } from './probe.js';
import type { ProbeQueue } from './probe-queue.js';

/** `well` is a first probe that has found nothing wrong. */
export type Finding = 'well' | 'changed' | 'silent';

/**
 * Follows a workload cluster's control plane Nodes, static pods and etcd, until aborted. All that it finds at first is
 * one change, and it resolves with that.
 */
export function watchWorkload(
  { workloads, log, signal }: Pick<Watching, 'workloads' | 'log' | 'signal'>,
  distro: Distro,
  cluster: Cluster,
  secrets: Pick<Informer<Secret>, 'get'>,
  onChange: (finding: Finding) => void,
  probes: ProbeQueue,
  sizes: DatabaseSizes,
  onSilence: (open: EtcdStream[]) => void,
): Promise<void> {
  const ref = refOf(cluster);
  const cached = (name: string): Secret | undefined => secrets.get({ namespace: ref.namespace, name });
  const connect = async (): Promise<KubeClient> => (await workloads.connect(ref, cached)).kube;
  // The probe reports an outage, and the control plane's status says so.
  const onError = (error: unknown): void => log.debug({ cluster: ref.name, cause: causeOf(error) }, 'watch broke');
  const nodes = new Informer(connect, Nodes, { selection: CONTROL_PLANE_NODES, keep: Kept.node, signal, onError });
  const pods = new Informer(connect, Pods, { selection: STATIC_PODS, keep: Kept.pod, signal, onError });
  const listed = Promise.all([nodes.tried, pods.tried]).then(() => {
    // A listing that works only after a failure counts as a change.
    const follow = <T extends KubeObject>(objects: Informer<T>, relevant: (object: T) => unknown): void => {
      const seen = !objects.failure;
      objects.onRelevantChange(relevant, (_, initial) => {
        if (!(initial && seen)) onChange('changed');
      });
    };
    follow(nodes, Relevant.node);
    follow(pods, Relevant.pod);
  });

  // Metrics on another port would take a tunnel of their own each time.
  const pulse = new Pulse(!distro.etcdMetricsPorts?.length, distro.nodeOfMember);
  let wasWell = false;

  async function ask(): Promise<string | Problem> {
    await listed;
    signal.throwIfAborted();
    const workload = await workloads.connect(ref, cached);
    await workload.kube.get(Namespaces, { name: 'kube-system' }).catch((error: unknown) => {
      const open = workload.takeEtcdStreams();
      if (open.length > 0) onSilence(open);
      throw error;
    });
    const hosts = etcdNodes(pods.all());
    if (hosts.length === 0) return 'no etcd pods';
    const memberIds = await pulse.check(hosts, (node) => workload.etcd(node, undefined, 'again'));
    const isNews = wasWell && pulse.lostFollower;
    wasWell = memberIds !== undefined;
    if (memberIds) {
      await sizes.refresh(hosts, (node) => workload.etcd(node, distro.etcdMetricsPorts), pulse.leaderSize);
      return [...memberIds, ...sizes.crossings()].join();
    }
    // Finding the cause takes seconds, and the workflow does that for itself.
    if (isNews) return { problem: 'the leader has lost a follower' };

    const { leaderId, members } = await readEtcd({ sleep }, distro, workload, pods.all());
    for (const member of members) sizes.note(distro.nodeOfMember(member.name ?? ''), member);
    sizes.keepOnly(hosts);
    // Who leads changes nothing in status, and a removal checks for itself. Sizes change all the time.
    const sorted = members
      .map(({ dbSize: _, dbSizeInUse: __, dbSizeQuota: ___, ...member }) => member)
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    const well = leaderId && members.every(({ health, alarms }) => health === 'healthy' && !alarms?.length);
    if (!well) return { problem: JSON.stringify(sorted) };
    return [...sorted.map(({ id, isLearner }) => (isLearner ? `learner ${id}` : id)), ...sizes.crossings()].join();
  }

  let isFirst = true;
  function findingOf(answer: string | Problem): Finding {
    const ready = (): boolean => [...nodes.all(), ...pods.all()].every((object) => isTrue(object, 'Ready'));
    const well = isFirst && typeof answer === 'string' && ready();
    isFirst = false;
    return well ? 'well' : answer === NO_ANSWER ? 'silent' : 'changed';
  }

  let last: 'well' | 'troubled' = 'well';
  async function askInTurn(): Promise<string | Problem> {
    const answer = await (isFirst ? ask() : probes.run(last, ask)).catch(() => NO_ANSWER);
    last = typeof answer === 'string' ? 'well' : 'troubled';
    return answer;
  }
  return new Promise((resolve) => void probe(askInTurn, (answer) => resolve(onChange(findingOf(answer))), signal));
}
