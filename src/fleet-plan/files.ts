import { z } from 'zod';
import { Clusters, CONTROL_PLANE_API } from '../api/cluster.js';
import { type KubeObject, Metadata } from '../api/meta.js';
import { groupOf } from '../api/resource.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { byNamespace } from '../control-plane/check/coverage.js';
import { nameFaults } from '../control-plane/check/labels.js';
import { about, type Manifest } from '../control-plane/check/objects.js';
import { isOwnKind } from '../control-plane/check/own-kinds.js';
import { fromIssue } from '../control-plane/check/types.js';
import { merged } from '../control-plane/forecast/edits.js';
import { error } from '../control-plane/model/fields.js';
import { keyOf, refuse, type Target } from './item.js';

const Identity = z.object({
  metadata: Metadata.pick({ name: true, namespace: true, labels: true, annotations: true }).partial().optional(),
});

const KNOWN_KINDS = new Map([
  [groupOf(Clusters), /^(Cluster(Class)?|Machine(Deployment|Set|Pool|HealthCheck|DrainRule)?)$/],
  [groupOf({ apiVersion: CONTROL_PLANE_API }), /ControlPlane(Template)?$/],
]);

export type Named = Manifest & Target;

/** The manifests as kubectl would apply them: each in a namespace, and the last of two in the place of the first. */
export class Files {
  private readonly byKey = new Map<string, Named>();
  private readonly byNamespace: Map<string | undefined, Named[]>;
  readonly notes: string[] = [];

  constructor(manifests: Manifest[], fallback: string) {
    for (const manifest of manifests) {
      // Other projects have a Cluster and a MachineDeployment too.
      if (/^(Cluster|MachineDeployment)$/.test(manifest.kind) && !isOfClusterApi(manifest)) continue;
      const isGlobal = manifest.kind === RolloutPolicies.kind;
      if (isGlobal && !isOwnKind(manifest)) continue;
      const namespace = isGlobal ? undefined : (manifest.namespace ?? fallback);
      const named = { ...manifest, namespace, name: manifest.name ?? '' };
      const earlier = this.byKey.get(keyOf(named));
      if (earlier && (isGlobal || groupOf(manifest).endsWith(groupOf(Clusters))))
        this.notes.push(`${keyOf(named)} is in ${earlier.file} and again in ${named.file}. The later one counts.`);
      if (KNOWN_KINDS.get(groupOf(manifest))?.test(manifest.kind) === false)
        this.notes.push(
          `${named.file}: ${keyOf(named)} was not planned: Quorate knows no such kind. Check its spelling.`,
        );
      this.byKey.set(keyOf(named), named);
    }
    this.byNamespace = byNamespace(this.all, (named) => named);
  }

  get all(): Named[] {
    return [...this.byKey.values()];
  }

  get(target: Target): Named | undefined {
    return this.byKey.get(keyOf(target));
  }

  in(namespace: string | undefined): Named[] {
    return this.byNamespace.get(namespace) ?? [];
  }
}

/** A manifest that has left its group out is still meant as one. */
function isOfClusterApi(manifest: Manifest): boolean {
  return ['', groupOf(Clusters)].includes(groupOf(manifest));
}

/** Before its name goes into a request. */
export function checkIdentity(manifest: Named): void {
  const { name, namespace, malformed, body } = manifest;
  // Or `namespace: 2024` would pass for the default one.
  const mistyped = Identity.safeParse(body, { reportInput: true }).error?.issues.map(fromIssue);
  refuse(about(manifest, mistyped ?? []));
  refuse(
    about(manifest, [
      ...(name ? nameFaults(name, 'metadata.name') : [error('metadata.name', 'is missing')]),
      ...(namespace === undefined ? [] : nameFaults(namespace, 'metadata.namespace')),
      ...(malformed ? [error(undefined, 'has a key that is used twice')] : []),
    ]),
  );
}

/** What the API server would make of it, if it were new. */
export function objectFrom<T extends KubeObject>({ body, namespace }: Named): T {
  return merged(body, { metadata: { namespace }, status: null }) as T;
}
