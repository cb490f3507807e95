import { createHash } from 'node:crypto';
import { z } from 'zod';
import { CLUSTER_API, Clusters } from '../../api/cluster.js';
import { CustomResourceDefinitions } from '../../api/core.js';
import type { Condition, KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { groupOf, type Resource } from '../../api/resource.js';
import { MAX_NAME } from '../../objects/naming.js';
import { presentationOf } from './presentation.js';
import { structuralSchema } from './structural.js';

export interface Definition extends KubeObject {
  spec?: object;
  status?: { conditions?: Condition[] | null };
}

const SCALE = {
  specReplicasPath: '.spec.replicas',
  statusReplicasPath: '.status.replicas',
  labelSelectorPath: '.status.selector',
};

/** The CRD of a kind, with a digest of itself in an annotation. */
export function definitionOf(resource: Resource): Definition {
  const { apiVersion, kind, plural, namespaced, schema } = resource;
  const group = groupOf(resource);
  const version = apiVersion.slice(group.length + 1);
  const { shortName, scalable, columns } = presentationOf(kind);
  const hasStatus = schema instanceof z.ZodObject && 'status' in schema.shape;
  const spec = {
    group,
    scope: namespaced ? 'Namespaced' : 'Cluster',
    names: { kind, plural, shortNames: shortName ? [shortName] : [], categories: ['cluster-api'] },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        schema: { openAPIV3Schema: structuralSchema(schema, kind === Clusters.kind ? MAX_NAME : undefined) },
        subresources: { ...(hasStatus && { status: {} }), ...(scalable && { scale: SCALE }) },
        additionalPrinterColumns: columns,
      },
    ],
  };
  // A reference to a provider's kind has no version: this label says which one follows the contract.
  const labels = apiVersion === CLUSTER_API ? undefined : { 'cluster.x-k8s.io/v1beta2': version };
  const digest = createHash('sha256').update(JSON.stringify({ labels, spec })).digest('hex');
  return {
    apiVersion: CustomResourceDefinitions.apiVersion,
    kind: CustomResourceDefinitions.kind,
    metadata: { name: `${plural}.${group}`, labels, annotations: { [Annotation.crdDigest]: digest } },
    spec,
  };
}
