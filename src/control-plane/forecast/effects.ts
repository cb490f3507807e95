// What Quorate's own activities would leave behind. Whether and when is the planner's to say.

import { type Secret, Secrets } from '../../api/core.js';
import { Machines } from '../../api/machine.js';
import { Annotation, secretName } from '../../api/names.js';
import { asController } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import type { Snapshot } from '../../api/snapshot.js';
import type { Change } from '../../api/temporal/decision.js';
import { timestamp } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';
import { annotate, type Effect } from '../../objects/write.js';
import { lastAnswer, questionOf } from '../machines/in-place/answer.js';
import { STEPS } from '../machines/steps.js';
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
  { name, effects = [], machines = [] }: Housekeeping,
): Snapshot {
  if (name === 'askExtensions' && s.distro.updatedSpec && !s.standalone) {
    // Only a worker asks. What it has not asked about is shown at its worst, as a replacement.
    const last = lastAnswer(s);
    const offers = Object.fromEntries(machines.map((one) => [one.name, last?.machines?.[one.name] === true]));
    const answer = JSON.stringify({ ...questionOf(s), offeredBy: last?.offeredBy ?? [], machines: offers });
    return inManagement(snapshot, [annotate(s.plane, { [Annotation.inPlaceAnswer]: answer })]);
  }
  if (name === 'disarmNoSpace')
    return inEtcd(afterEffects(snapshot, s, effects), ({ members }) => ({
      members: members.map((member) => ({ ...member, alarms: [] })),
    }));
  if (name !== 'createCertificates') return afterEffects(snapshot, s, effects);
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
export function afterChange(snapshot: Snapshot, s: ControlPlaneState, next: Next & { action: Change }): Snapshot {
  const effects = STEPS[next.action].effects(s, next, {
    machine: next.machine ?? '',
    unredacted: (object) => object,
    desired: () => specFor(s, next).desired,
    secrets: [],
  });
  return afterEffects(snapshot, s, [annotate(s.plane, next.annotations ?? {}), ...effects]);
}

/** As the API server and etcd would apply them. */
function afterEffects(first: Snapshot, { now, replicas }: ControlPlaneState, effects: Effect[]): Snapshot {
  // A new Machine is the youngest, even where this computer's clock is behind the API server's.
  const creationTimestamp = timestamp(Math.max(now, ...replicas.map(({ createdAt }) => createdAt + 1_000)));
  return effects.reduce((snapshot, effect) => {
    if (!('object' in effect))
      return effect.verb === 'moveLeader'
        ? inEtcd(snapshot, () => ({ leaderId: effect.memberId }))
        : withoutMember(snapshot, effect.memberId);
    const { verb, object } = effect;
    if (effect.inWorkload) return inWorkload(snapshot, [effect]);
    if (verb === 'create')
      return inManagement(snapshot, [creating(merged(object, { metadata: { creationTimestamp } }))]);
    const finalized = verb === 'delete' && isA(Machines, object);
    return inManagement(snapshot, [
      finalized ? patching(object, { metadata: { deletionTimestamp: timestamp(now) } }) : effect,
    ]);
  }, first);
}
