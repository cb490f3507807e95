// What Quorate's own activities would leave behind. Whether and when is the planner's to say.
import { type Secret, Secrets } from '../../api/core.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, secretName } from '../../api/names.js';
import { asController } from '../../api/objects.js';
import type { Snapshot } from '../../api/snapshot.js';
import { timestamp } from '../../objects/conditions.js';
import { withOwner } from '../../objects/metadata.js';
import type { Next } from '../../objects/step.js';
import { newMachine } from '../machines/create.js';
import { specFor } from '../model/allowed-spec.js';
import { secretsToCreate } from '../model/credentials.js';
import type { ControlPlaneState, Housekeeping } from '../model/model.js';
import type { Plan } from '../plan.js';
import { creating, inEtcd, inManagement, inWorkload, merged, patching, withoutMember } from './edits.js';

/** Writes the status and does the housekeeping, as far as a later decision can depend on them. */
export function afterObservation(snapshot: Snapshot, { state: s, status, annotations, housekeeping }: Plan): Snapshot {
  const reported = inManagement(snapshot, [
    patching(s.plane, { status: null }),
    patching(s.plane, { status, metadata: { annotations } }),
  ]);
  return housekeeping.reduce((before, task) => afterTask(before, s, task), reported);
}

function afterTask(
  snapshot: Snapshot,
  s: ControlPlaneState,
  { name, transferee, writes = [], workloadWrites = [] }: Housekeeping,
): Snapshot {
  if (transferee) return inEtcd(snapshot, () => ({ leaderId: transferee.member?.id }));
  if (name !== 'createCertificates') return inManagement(inWorkload(snapshot, workloadWrites), writes);
  const secrets = secretsToCreate(s).map(
    ({ purpose }): Secret => ({
      apiVersion: Secrets.apiVersion,
      kind: Secrets.kind,
      metadata: { name: secretName(s.cluster?.metadata.name ?? '', purpose), ownerReferences: [asController(s.plane)] },
      data: { 'tls.crt': '', 'tls.key': '' },
    }),
  );
  return inManagement(snapshot, secrets.map(creating));
}

/** `next.machine` is the name that a new Machine gets. */
export function afterChange(before: Snapshot, s: ControlPlaneState, next: Next): Snapshot {
  const snapshot = inManagement(before, [patching(s.plane, { metadata: { annotations: next.annotations } })]);
  const edit = (objects: KubeObject[], metadata: (object: KubeObject) => object): Snapshot =>
    inManagement(
      snapshot,
      objects.map((object) => patching(object, { metadata: metadata(object) })),
    );
  const named = s.replicas.filter(({ name }) => name === next.machine).map(({ machine }) => machine);
  switch (next.action) {
    case 'createMachine':
      return inManagement(snapshot, made(s, next).map(creating));
    case 'deleteMachine':
      return edit(named, () => ({ deletionTimestamp: timestamp(s.now) }));
    case 'removeMember': {
      const recorded = edit(named, () => ({ annotations: next.removal && { [Annotation.joined]: 'true' } }));
      return next.request ? inWorkload(recorded, [next.request]) : withoutMember(recorded, next.memberId);
    }
    case 'releaseMachine':
      return edit(named, () => ({ annotations: { [s.distro.hook]: null } }));
    case 'adoptMachines':
      return edit(s.unowned, (machine) => ({ ownerReferences: withOwner(machine, asController(s.plane)) }));
    default:
      return snapshot;
  }
}

function made(s: ControlPlaneState, next: Next): KubeObject[] {
  const [{ replicas, now }, { machine: name = '', failureDomain }] = [s, next];
  const { template, desired, stamp } = specFor(s, next);
  // It is the youngest, even where this computer's clock is behind the API server's.
  const creationTimestamp = timestamp(Math.max(now, ...replicas.map(({ createdAt }) => createdAt + 1_000)));
  const objects = template ? newMachine(s, { name, failureDomain, stamp, template, desired }) : [];
  return objects.map((object) => merged(object, { metadata: { creationTimestamp } }));
}
