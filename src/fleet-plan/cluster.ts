// A Cluster as the manifests would leave it.
import { z } from 'zod';
import { type Cluster, Clusters, endpointOf } from '../api/cluster.js';
import { Count, KubeObject, TemplateMetadata } from '../api/meta.js';
import { groupOf } from '../api/resource.js';
import { about, textAt } from '../control-plane/check/objects.js';
import { fromIssue } from '../control-plane/check/types.js';
import { reapplied } from '../control-plane/forecast/apply.js';
import { merged } from '../control-plane/forecast/edits.js';
import { error, setAt, valueAt } from '../control-plane/model/fields.js';
import { isVersion, withPrefix } from '../objects/versions.js';
import { changesBetween } from './changes.js';
import { checkIdentity, type Named, objectFrom } from './files.js';
import { type Change, refuse } from './item.js';
import type { Sources } from './sources.js';

const VERSIONS = ['v1beta2', 'v1beta1'].map((version) => `${groupOf(Clusters)}/${version}`);
const SHOWN =
  /^spec\.(paused|topology\.(version|controlPlane\.replicas|workers\.machineDeployments\.[^.]+\.replicas))$/;
export const POOLS = 'spec.topology.workers.machineDeployments';
const VARIABLES = 'spec.topology.variables';

const Sized = z.looseObject({ replicas: Count.optional(), metadata: TemplateMetadata.optional() });

/** The part that both API versions spell alike. */
const Topology = z.looseObject({
  version: z.string().refine(isVersion, 'must be a version such as v1.34.3'),
  controlPlane: Sized.optional(),
  variables: z.array(z.looseObject({ name: z.string() })).optional(),
  workers: z.looseObject({ machineDeployments: z.array(Sized.extend({ name: z.string() })).optional() }).optional(),
});
export type Topology = z.infer<typeof Topology>;

const Written = KubeObject.extend({
  spec: z.looseObject({ paused: z.boolean().optional(), topology: Topology.optional() }).optional(),
});

export interface ClusterEdit {
  before?: Cluster;
  after?: Cluster;
  changes: Change[];
}

export function fullTopologyOf(cluster: Cluster | undefined): Topology | undefined {
  return Topology.safeParse(valueAt(cluster, 'spec.topology')).data;
}

export async function clusterEdit(
  { kube, files }: Sources,
  namespace: string | undefined,
  name: string,
): Promise<ClusterEdit> {
  const manifest = files.get({ kind: Clusters.kind, namespace, name });
  if (manifest) validate(manifest);
  const before = await kube.get(Clusters, { namespace, name });
  if (!manifest) return { before, after: before, changes: [] };
  const wanted = merged({ spec: {} }, objectFrom(manifest)) as Cluster;
  if (!before) return { after: { ...wanted, apiVersion: Clusters.apiVersion }, changes: [] };

  // The API server converts, so the two are compared in the manifest's version.
  const stored = await kube.get({ ...Clusters, apiVersion: manifest.apiVersion }, { namespace, name });
  if (!stored) throw new Error(`the management cluster does not serve ${manifest.apiVersion}`);
  const written = reapplied(byName(stored, VARIABLES), byName(wanted, VARIABLES), (last) => byName(last, VARIABLES));
  // Controllers fill in again an endpoint that a manifest leaves empty.
  const { controlPlaneEndpoint } = (endpointOf(wanted) ? wanted : stored).spec;
  const applied = merged(written, { spec: { controlPlaneEndpoint } });
  const changes = changesBetween(meaningOf(byName(stored, VARIABLES)), meaningOf(applied), SHOWN);
  const { paused, topology } = applied.spec as z.infer<typeof Written>['spec'] & object;
  const spec = {
    ...before.spec,
    controlPlaneEndpoint,
    paused,
    topology: topology && { ...topology, variables: undefined },
  };
  return {
    before,
    after: { ...before, metadata: applied.metadata, spec },
    changes: changes.map((change) => ({ ...change, of: 'Cluster' })),
  };
}

/** A control plane that is new has neither its Cluster's label nor its owner. */
export async function clusterNameFor(
  { kube, files }: Sources,
  { kind, namespace, name }: Pick<Named, 'kind' | 'namespace' | 'name'>,
): Promise<string | undefined> {
  const refers = (cluster: unknown): boolean =>
    textAt(cluster, 'spec.controlPlaneRef.name') === name && textAt(cluster, 'spec.controlPlaneRef.kind') === kind;
  const written = files.in(namespace).find((one) => one.kind === Clusters.kind && refers(one.body));
  return written?.name ?? (await kube.list(Clusters, { namespace })).find(refers)?.metadata.name;
}

function validate(manifest: Named): void {
  checkIdentity(manifest);
  const remarks = VERSIONS.includes(manifest.apiVersion)
    ? (Written.safeParse(manifest.body, { reportInput: true }).error?.issues.map(fromIssue) ?? [])
    : [error('apiVersion', `expected ${VERSIONS.join(' or ')}`)];
  refuse(about(manifest, remarks));
}

/** A list as a map. A webhook adds the variables that have defaults, which must not pass for removed. */
function byName<T extends object>(cluster: T, path: string): T {
  const [copy, list] = [structuredClone(cluster), valueAt(cluster, path)];
  if (Array.isArray(list)) setAt(copy, path, Object.fromEntries(list.map((item) => [textAt(item, 'name'), item])));
  return copy;
}

function meaningOf(cluster: Cluster): Cluster {
  const copy = byName(cluster, POOLS);
  const version = textAt(copy, 'spec.topology.version');
  if (version) setAt(copy, 'spec.topology.version', withPrefix(version));
  setAt(copy, 'spec.paused', copy.spec?.paused === true);
  return copy;
}
