import { type Machine, Machines } from '../../api/machine.js';
import type { KubeObject, Metadata } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, asController, asOwner, referenceTo } from '../../api/objects.js';
import type { ProviderObject } from '../../api/provider.js';
import { cloneOf } from '../../objects/metadata.js';
import { hasCaBundle, machineMark } from '../model/ca.js';
import type { ControlPlaneState, ResolvedSpec } from '../model/model.js';
import { inheritedMetadata, inheritedSpec } from './inherited.js';

interface Order {
  name: string;
  failureDomain?: string;
  stamp: string;
  seed?: string;
  /** These two as they were read: a host needs the values that the planner sees only as digests. */
  template: ProviderObject;
  desired: ResolvedSpec;
}

/** The objects of a new Machine, in the order of creation. The Machine is last, since it sets the others to work. */
export function newMachine(
  s: ControlPlaneState,
  { name, failureDomain, stamp, seed, template, desired }: Order,
): KubeObject[] {
  const { plane, distro } = s;
  const inherited = inheritedMetadata(s);
  const metadata = (more: Pick<Metadata, 'annotations' | 'ownerReferences'>): Metadata => ({
    name,
    namespace: plane.metadata.namespace,
    labels: inherited.labels,
    annotations: { ...more.annotations, ...inherited.annotations, [Annotation.stamp]: stamp },
    ownerReferences: more.ownerReferences ?? [asOwner(plane)],
  });

  const host = cloneOf(template, metadata({}));
  const config = {
    apiVersion: distro.bootstrapConfigs.apiVersion,
    kind: distro.bootstrapConfigs.kind,
    metadata: metadata({}),
    spec: seed
      ? distro.seedSpec?.(desired.bootstrapSpec('join'), seed)
      : s.replicas.length === 0
        ? desired.bootstrapSpec('init')
        : (hasCaBundle(s) && distro.caBundle?.joinSpec(desired.bootstrapSpec('join'))) || desired.bootstrapSpec('join'),
  };
  const caPhase = machineMark(plane);
  const repair = annotationOf(plane, Annotation.remediationInProgress);
  const machine: Machine = {
    apiVersion: Machines.apiVersion,
    kind: Machines.kind,
    metadata: metadata({
      annotations: {
        ...desired.machineAnnotations,
        [distro.hook]: '',
        ...(seed && { [Annotation.seed]: seed, [Annotation.skipRemediation]: '' }),
        ...(caPhase && { [Annotation.caPhase]: caPhase }),
        ...(repair && { [Annotation.remediationFor]: repair }),
      },
      ownerReferences: [asController(plane)],
    }),
    spec: {
      clusterName: s.cluster?.metadata.name ?? '',
      version: desired.version,
      failureDomain,
      bootstrap: { configRef: referenceTo(config) },
      infrastructureRef: referenceTo(host),
      ...inheritedSpec(s),
    },
  };
  return [host, config, machine];
}
