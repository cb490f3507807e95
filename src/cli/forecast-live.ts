import { Clusters } from '../api/cluster.js';
import type { Snapshot } from '../api/snapshot.js';
import type { Kube } from '../clients/kube/kube.js';
import { distroFor } from '../control-plane/check/control-plane.js';
import type { Manifest } from '../control-plane/check/objects.js';
import { beforeCreation, type Proposal, planeAmong } from '../control-plane/forecast/proposal.js';
import { quorateHasBegun } from '../control-plane/handover/takeover.js';
import { withTemplate } from '../fleet-plan/templates.js';
import { findPlane, NOT_OURS, presentOf } from './fleet.js';
import { InputError } from './input-error.js';
import { type KubeOptions, withManagement } from './management.js';

export async function live(
  name: string,
  options: KubeOptions,
  manifests: Manifest[],
  proposed: (present: Snapshot) => Proposal,
  validate: (manifest: Manifest) => void,
): Promise<Proposal> {
  return withManagement(options, async ({ kube, namespace: fallback }) => {
    // kubectl would apply a manifest where it says, whatever the context's namespace.
    const manifest =
      planeAmong(manifests, name, options.namespace ?? fallback) ?? planeAmong(manifests, name, options.namespace);
    const namespace = manifest?.namespace ?? fallback;
    if (!manifest || (await exists(kube, namespace, name, manifest))) {
      const plane = await findPlane(kube, namespace, name);
      const proposal = await withTemplate(kube, await presentOf(kube, plane), proposed);
      if (!quorateHasBegun(plane)) proposal.notes.unshift(NOT_OURS);
      return proposal;
    }

    validate(manifest);
    const present = beforeCreation(manifest, manifests, namespace, Date.now());
    if (!present)
      throw new InputError(`namespace ${namespace} has no control plane ${name}, and the file has no Cluster for it`);
    const proposal = await withTemplate(kube, present, proposed);
    const note = `Namespace ${namespace} has no such cluster, so it would be created. Its failure domains are not known yet.`;
    return { ...proposal, creates: true, notes: [note, ...proposal.notes] };
  });
}

async function exists(kube: Kube, namespace: string, name: string, manifest: Manifest): Promise<boolean> {
  const planes = distroFor(manifest.kind)?.controlPlanes;
  const plane = planes && manifest.name && (await kube.get(planes, { namespace, name: manifest.name }));
  return Boolean(plane || (await kube.get(Clusters, { namespace, name })));
}
