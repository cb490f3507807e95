// What has been done to an object without a command of ours, and so without an entry in its audit trail.

import { BackupAnnotation } from '../../../src/api/backup.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { Annotation, Prefix } from '../../../src/api/names.js';
import { annotationOf, hasAnnotation } from '../../../src/api/objects.js';
import { isA } from '../../../src/api/resource.js';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import { listed } from '../../../src/api/text.js';
import { caRequestOf } from '../../../src/control-plane/model/ca.js';
import { isHandedOver } from '../../../src/control-plane/model/pause.js';
import { requestedOf } from '../../../src/control-plane/model/up-to-date.js';
import { holdAnnotation, lastOnHold, type NewEntry, shownReason, trailOf } from '../../../src/objects/audit.js';
import { holdsOf } from '../../../src/objects/hold.js';
import { FAILED } from '../../../src/rollout-policy/wave-gate.js';

/** These show in the object as it is, so they are found after an outage too. */
export function unrecordedHolds(object: KubeObject): NewEntry[] {
  const trail = trailOf(object);
  const lifted = trail.filter(
    (entry) =>
      entry.action === 'hold' &&
      entry === lastOnHold(trail, entry.subject) &&
      !hasAnnotation(object, holdAnnotation(entry.subject)),
  );
  return [
    ...lifted.map(({ subject }): NewEntry => ({ action: 'resume', subject })),
    ...holdsOf(object).flatMap(({ at, name, reason }): NewEntry[] =>
      at ? [] : [{ action: 'hold', subject: name, reason }],
    ),
  ];
}

/** The rest shows only in the edit. Each replica gives its entries the same IDs. */
export function unrecordedEdits(before: KubeObject, after: KubeObject): NewEntry[] {
  // A tool that replaces the whole object, or applies an old export of it, takes the newest entries away.
  const [earlier, kept] = [trailOf(before), new Set(trailOf(after).map(({ id }) => id))];
  const lost = earlier.slice(earlier.findLastIndex(({ id }) => kept.has(id)) + 1);
  if (lost.length > 0 && !trailOf(after).some(({ at }) => at > (lost.at(-1)?.at ?? ''))) return lost;
  if (annotationOf(before, Annotation.audit) !== annotationOf(after, Annotation.audit)) return [];
  const entries = isA(RolloutPolicies, after) ? ofPolicy(before, after) : ofPlane(before, after);
  return entries.map((entry, index) => ({ ...entry, id: `edit-${after.metadata.resourceVersion}.${index}` }));
}

function ofPlane(before: KubeObject, after: KubeObject): NewEntry[] {
  const requested = requestedOf(after).filter((name) => !requestedOf(before).includes(name));
  const isSet = (key: string): boolean => ![undefined, annotationOf(before, key)].includes(annotationOf(after, key));
  // The commands mark a handover while it is half way, and record it at its end.
  const byCommand = [before, after].some((one) => hasAnnotation(one, Annotation.handover));
  const entries: (NewEntry | false)[] = [
    requested.length > 0 && { action: 'replace', subject: listed(requested) },
    isSet(Annotation.override) && { action: 'override' },
    isSet(Annotation.caRequest) && { action: 'changeCas', subject: caRequestOf(after)?.upTo },
    isSet(BackupAnnotation.skip) && {
      action: 'skipBackup',
      subject: shownReason(annotationOf(after, BackupAnnotation.skip) ?? ''),
    },
    !byCommand && isHandedOver(after) && !isHandedOver(before) && { action: 'takeover' },
  ];
  return entries.filter((entry) => entry !== false);
}

function ofPolicy(before: KubeObject, after: KubeObject): NewEntry[] {
  return Object.keys({ ...before.metadata.annotations, ...after.metadata.annotations }).flatMap((key): NewEntry[] => {
    const [old, present, subject] = [
      annotationOf(before, key),
      annotationOf(after, key),
      key.slice(key.indexOf('/') + 1),
    ];
    if (old === present) return [];
    if (key.startsWith(Prefix.gate))
      return present ? [{ action: present.endsWith(FAILED) ? 'failGate' : 'openGate', subject }] : [];
    if (!key.startsWith(Prefix.approved)) return [];
    const known = new Set(old?.split(','));
    return [
      { action: present?.split(',').some((ticket) => ticket && !known.has(ticket)) ? 'approve' : 'revoke', subject },
    ];
  });
}
