import { Readable } from 'node:stream';
import { causeOf } from '../../api/cause.js';
import { Clusters } from '../../api/cluster.js';
import { KubeOneDeployments } from '../../api/kubeone.js';
import { type Machine, Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { groupOf, type Resource } from '../../api/resource.js';
import type { EntityRef } from '../../api/temporal/messages.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { ignoring, KubeError } from '../../clients/kube/kube.js';
import type { Workload, Workloads } from '../../clients/workload/workload.js';
import { readVerified } from '../../control-plane/read/verified-workload.js';
import { type Answer, plainly } from '../../join-guard/answer.js';
import { diagnose } from '../../join-guard/diagnosis.js';
import { diagnoseJoiner } from '../../join-guard/joiner.js';
import { awaitsNode, readJoiner, TemplatedPools } from '../../join-guard/read/joiners.js';
import { readPool } from '../../join-guard/read/kubeone.js';
import { InputError } from '../input-error.js';

const AT_ONCE = 8;

/** It has no name when it stands for a whole kind that could not be listed. */
export type Item = { apiVersion: string; kind: string; namespace?: string; name?: string } & Answer;

/** Answers for every pool and waiting Machine of whichever kinds the cluster serves. It only reads. */
export async function readPools(
  kube: KubeClient,
  workloads: Workloads,
  { namespace, selector }: { namespace?: string; selector?: string },
): Promise<Item[]> {
  const versionsOf = await servedVersions(kube);
  if (![KubeOneDeployments, Machines].some((resource) => versionsOf(resource).length > 0))
    throw new Error("this cluster serves neither KubeOne's kinds nor Cluster API's. Is it the right cluster?");
  const unknown = (error: unknown): Answer => plainly('unknown', `It could not be read: ${causeOf(error)}`);

  async function each<T extends KubeObject>(
    resource: Resource<T>,
    answer: (object: T) => Promise<Answer>,
    wanted: (object: T) => boolean = () => true,
  ): Promise<Item[]> {
    const { apiVersion, kind } = resource;
    const versions = versionsOf(resource);
    if (versions.length === 0) return [];
    try {
      if (!versions.includes(apiVersion)) throw new Error(`the cluster serves only ${versions.join(' and ')}`);
      // A management cluster need not have MachinePools.
      const listing = await kube.listing(resource, { namespace }, { selector }).catch(ignoring('NotFound'));
      const one = async (object: T): Promise<Item> => {
        const { namespace, name } = object.metadata;
        return { apiVersion, kind, namespace, name, ...(await answer(object).catch(unknown)) };
      };
      return await Readable.from(listing?.items.filter(wanted) ?? [])
        .map(one, { concurrency: AT_ONCE })
        .toArray();
    } catch (error) {
      if (selector && error instanceof KubeError && error.status === 400)
        throw new InputError(`--selector: ${error.message}`);
      return [{ apiVersion, kind, namespace, ...unknown(error) }];
    }
  }

  const verifiedOnce = verifyingOnce(kube, workloads);
  async function joiner(object: KubeObject, spec: Machine['spec']): Promise<Answer> {
    const found = await readJoiner(kube, verifiedOnce, object, spec);
    return typeof found === 'string' ? plainly('skipped', found) : diagnoseJoiner(found, Date.now());
  }

  return [
    ...(await each(KubeOneDeployments, async (pool) => diagnose(await readPool(kube, pool), Date.now()).answer)),
    ...(await each(TemplatedPools, async (pool) => joiner(pool, pool.spec.template.spec))),
    ...(await each(Machines, (machine) => joiner(machine, machine.spec), awaitsNode)),
  ];
}

/** A report is short and writes nothing, so one verification serves all the Machines of a cluster. */
function verifyingOnce(management: KubeClient, workloads: Workloads): Workloads {
  const connections = new Map<string, Promise<Workload>>();
  async function verify(ref: EntityRef): Promise<Workload> {
    const cluster = await management.get(Clusters, ref);
    if (!cluster) throw new Error(`Cluster ${ref.name} is missing`);
    return readVerified({ management, workloads }, cluster, async (workload) => workload);
  }
  return {
    answers: (endpoint) => workloads.answers(endpoint),
    connect(ref) {
      const connection = connections.get(ref.uid) ?? verify(ref);
      connections.set(ref.uid, connection);
      return connection;
    },
  };
}

/** Asks discovery, because RBAC refuses a list before the server would say that the kind is not installed. */
export async function servedVersions(kube: KubeClient): Promise<(resource: Resource) => string[]> {
  const { groups } = await kube.transport.json<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>({
    path: '/apis',
  });
  return (resource) =>
    groups.find(({ name }) => name === groupOf(resource))?.versions.map(({ groupVersion }) => groupVersion) ?? [];
}
