import { asController, asOwner, isDeleting } from '../../api/objects.js';
import { metadataChanges, ownersWith, patch, specChanges } from '../../objects/metadata.js';
import type { Write } from '../../objects/write.js';
import { inheritedMetadata, inheritedSpec } from '../machines/inherited.js';
import { isGenerated } from '../model/credentials.js';
import type { ControlPlaneState, Replica } from '../model/model.js';

// What reaches existing objects without a rollout. New objects are made from the same functions.

export function propagationWrites(s: ControlPlaneState): Write[] {
  const { labels, annotations } = inheritedMetadata(s);
  const spec = inheritedSpec(s);
  const { readinessGates: _, ...whileDeleting } = spec;
  const ofReplica = ({ machine, config, host, deleting }: Replica): (Write | undefined)[] => {
    // A Machine that is being deleted still takes new timeouts, which is how a stuck drain is ended.
    if (deleting) return [patch(machine, {}, specChanges(machine, whileDeleting))];
    const metadata = metadataChanges(machine, labels, { ...annotations, [s.distro.hook]: '' });
    const ownerReferences = isDeleting(s.plane) ? undefined : ownersWith(machine, asController(s.plane));
    return [
      patch(machine, { ...metadata, ownerReferences }, specChanges(machine, spec)),
      ...[config, host].map((object) => object && patch(object, metadataChanges(object, labels, annotations))),
    ];
  };
  return [...s.replicas.flatMap(ofReplica), ...ownership(s)].filter((write) => write !== undefined);
}

/** A CA that belonged to a Machine's config would be collected with that Machine. */
function ownership(s: ControlPlaneState): (Write | undefined)[] {
  const { plane, cluster, template } = s;
  // An orphaning deletion has taken these owners off on purpose.
  if (isDeleting(plane) || (cluster && isDeleting(cluster))) return [];
  const secrets = [...s.desired.secrets.map(({ purpose }) => purpose), 'kubeconfig' as const].map(s.secret);
  const taken = secrets.map((secret) => {
    if (!secret || !isGenerated(s, secret)) return undefined;
    return patch(secret, { ownerReferences: ownersWith(secret, asController(plane)) });
  });
  if (!cluster || !template || isDeleting(template)) return taken;
  return [...taken, patch(template, { ownerReferences: ownersWith(template, asOwner(cluster)) })];
}
