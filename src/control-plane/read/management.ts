import { causeOf } from '../../api/cause.js';
import { type Cluster, Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Secrets } from '../../api/core.js';
import { ExtensionConfigs } from '../../api/extension-config.js';
import { MachineHealthChecks } from '../../api/health-check.js';
import { type Machine, MachinePools, Machines } from '../../api/machine.js';
import type { ContractReference, KubeObject } from '../../api/meta.js';
import { Label, secretName } from '../../api/names.js';
import { clusterNameOf, isControlledBy, isDeleting, refersTo } from '../../api/objects.js';
import type { Resource } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import type { Snapshot } from '../../api/snapshot.js';
import { ignoring, type Reader } from '../../clients/kube/kube.js';
import { clusterNameFault } from '../../objects/naming.js';
import { updateRecordOf } from '../model/in-place.js';
import type { Distro } from '../model/model.js';
import { templateOf } from '../model/up-to-date.js';
import { oldestOfEachPool } from '../model/worker-skew.js';
import { inPlaceUpdaters } from './extensions.js';
import { readPolicies } from './policies.js';
import { inspectSecrets } from './secrets.js';

export interface Management {
  cluster?: Cluster;
  /** The control plane's and the Cluster's other control plane Machines. */
  machines: Machine[];
  objects: KubeObject[];
  unread: NonNullable<Snapshot['unread']>;
}

/** What belongs to a control plane in the management cluster. Only policies, extensions, MachinePools and providers' kinds may fail without failing all. */
export async function readManagement(kube: Reader, distro: Distro, plane: ControlPlane): Promise<Management> {
  const { namespace } = plane.metadata;
  const name = clusterNameOf(plane);
  if (!name) return { machines: [], objects: [plane], unread: [] };
  // Nothing can have such a name in a label, and the API server refuses to look for it.
  if (clusterNameFault(name)) {
    const cluster = await kube.get(Clusters, { namespace, name });
    return { cluster, machines: [], objects: cluster ? [cluster, plane] : [plane], unread: [] };
  }
  const ofCluster = { namespace, labels: { [Label.clusterName]: name } };
  const ofServers = { namespace, labels: { ...ofCluster.labels, [Label.controlPlane]: true as const } };
  const { secrets: wantedSecrets, joinsThroughServers } = distro.resolveSpec(plane);
  const purposes = [...wantedSecrets.map(({ purpose }) => purpose), 'kubeconfig' as const];

  const unread: Management['unread'] = [];
  async function readPools(): Promise<KubeObject[] | undefined> {
    try {
      return await kube.list(MachinePools, ofCluster).catch(ignoring('NotFound'));
    } catch (error) {
      if (isDeleting(plane)) throw error;
      unread.push({ kind: MachinePools.kind, error: causeOf(error) });
      return [];
    }
  }

  const [cluster, all, pools, checks, { policies, error }, updaters, ...secrets] = await Promise.all([
    kube.get(Clusters, { namespace, name }),
    // By the cluster's label alone: a Machine of ours that has lost its control plane label still has a vote.
    kube.list(Machines, ofCluster),
    readPools(),
    kube.list(MachineHealthChecks, { namespace }).catch(ignoring('NotFound')),
    readPolicies(kube),
    inPlaceUpdaters(kube, namespace).catch((error: unknown) => {
      unread.push({ kind: ExtensionConfigs.kind, error: causeOf(error) });
      return [];
    }),
    ...purposes.map((purpose) => kube.get(Secrets, { namespace, name: secretName(name, purpose) })),
  ]);
  const machines = all.filter(
    (machine) => machine.metadata.labels?.[Label.controlPlane] !== undefined || isControlledBy(machine, plane),
  );

  /** The list finds what a half-made Machine left behind, and the references find what lacks our labels. */
  async function parts(resource: Resource, wanted: ContractReference[], list = true): Promise<KubeObject[]> {
    const listed = list ? await kube.list(resource, ofServers) : [];
    const missing = wanted.filter((reference) => !listed.some((object) => refersTo(reference, object)));
    const found = await Promise.all(missing.map(({ name }) => kube.get(resource, { namespace, name })));
    return [...listed, ...found.filter((object) => object !== undefined)];
  }

  if (error) unread.push({ kind: RolloutPolicies.kind, error });
  async function provided(kind: ContractReference, wanted: ContractReference[], list: boolean): Promise<KubeObject[]> {
    try {
      const resource = await kube.resolve(kind);
      if (!resource) throw new Error(`${kind.kind}.${kind.apiGroup} is not installed`);
      return await parts(resource, wanted, list);
    } catch (error) {
      unread.push({ kind: kind.kind, error: causeOf(error) });
      return [];
    }
  }

  const template = plane.spec.machineTemplate.spec.infrastructureRef;
  const hosts = machines.map(({ spec }) => spec.infrastructureRef);
  const kindOf = ({ apiGroup, kind }: ContractReference): string => `${kind}.${apiGroup}`;
  const hostKinds = new Map([hostKindOf(template), ...hosts].map((reference) => [kindOf(reference), reference]));
  const configs = machines
    .flatMap(({ spec }) => spec.bootstrap.configRef ?? [])
    .filter(({ kind }) => kind === distro.bootstrapConfigs.kind);
  const related = await Promise.all([
    parts(distro.bootstrapConfigs, configs),
    provided(template, [template], false),
    ...[...hostKinds].map(([key, kind]) =>
      provided(
        kind,
        hosts.filter((host) => kindOf(host) === key),
        true,
      ),
    ),
  ]);

  // While a change has to wait, a new Machine is made from the template of its siblings. An update ends with the one that it began with.
  const earlier = new Map(
    related
      .flat()
      .flatMap((host) => templateOf(host) ?? [])
      .concat(related.flat().flatMap((config) => updateRecordOf(config)?.template ?? []))
      .map((one) => [`${kindOf(one)}/${one.name}`, one]),
  );
  earlier.delete(`${kindOf(template)}/${template.name}`);
  related.push(...(await Promise.all([...earlier.values()].map((one) => provided(one, [one], false)))));
  const oldest = oldestOfEachPool(all.filter((machine) => !machines.includes(machine)));

  const objects = [
    cluster,
    plane,
    ...all.filter(
      (machine) =>
        isDeleting(plane) ||
        machines.includes(machine) ||
        oldest.includes(machine) ||
        (joinsThroughServers && !machine.status?.nodeRef),
    ),
    ...related.flat(),
    ...(pools ?? []),
    ...(checks ?? []).filter(({ spec }) => spec.clusterName === name),
    ...policies,
    ...updaters,
    ...inspectSecrets(
      name,
      secrets.filter((secret) => secret !== undefined),
    ),
  ];
  return { cluster, machines, objects: objects.filter((object) => object !== undefined), unread };
}

/** The kind that a template makes. */
export function hostKindOf(template: ContractReference): ContractReference {
  return { ...template, kind: template.kind.replace(/Template$/, '') };
}
