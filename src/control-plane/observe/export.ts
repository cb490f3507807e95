import { BackupAnnotation } from '../../api/backup.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { isA } from '../../api/resource.js';
import { RKE2ControlPlanes } from '../../api/rke2-control-plane.js';
import type { Snapshot } from '../../api/snapshot.js';
import { digest } from '../../objects/compare.js';
import { distroOf } from '../distros/distros.js';
import { Rke2Annotation } from '../distros/rke2/names.js';
import { isOurs } from './hashes.js';
import { keyed } from './keyed.js';
import { redact } from './redact.js';

const READ: string[] = [Annotation, BackupAnnotation, Rke2Annotation].flatMap((names) => Object.values(names));

/** A snapshot to hand to somebody else. It holds no secret, confirms no guess at one, and gives the same plan. */
export function shareable(plain: Snapshot): Snapshot {
  return keyed(withoutSecrets(plain));
}

/**
 * Fleet, kapp and others keep a copy of what they applied in an annotation, a Secret's data included, so each value
 * that no decision reads becomes a digest. A running planner needs those values to hand them down to Machines.
 */
export function withoutSecrets(plain: Snapshot): Snapshot {
  const { management, workload, ...rest } = redact(plain);
  // These are a part of RKE2's stamp.
  const forNodes = management.flatMap((object) =>
    isA(RKE2ControlPlanes, object) ? Object.keys(object.spec.agentConfig?.nodeAnnotations ?? {}) : [],
  );
  const hidden = <T extends { annotations?: Record<string, string> }>(metadata: T): T => {
    const isRead = (name: string): boolean => isOurs(name) || READ.includes(name) || forNodes.includes(name);
    const entries = Object.entries(metadata.annotations ?? {});
    const annotations = Object.fromEntries(entries.map(([name, text]) => [name, isRead(name) ? text : digest(text)]));
    return metadata.annotations ? { ...metadata, annotations } : metadata;
  };
  const hide = (object: KubeObject): KubeObject => {
    const copy = { ...structuredClone(object), metadata: hidden(object.metadata) };
    const template = distroOf(copy) && (copy as ControlPlane).spec.machineTemplate;
    if (template?.metadata) template.metadata = hidden(template.metadata);
    return copy;
  };
  return {
    ...rest,
    management: management.map(hide),
    workload: workload && 'objects' in workload ? { ...workload, objects: workload.objects.map(hide) } : workload,
  };
}
