import { createHmac, randomBytes } from 'node:crypto';
import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { Progress, recordOf } from '../../api/records.js';
import type { Snapshot } from '../../api/snapshot.js';
import { STAMPED_DIGEST } from '../distros/kubeadm/resolved-spec.js';
import { specOf } from '../model/allowed-spec.js';
import { assess } from '../model/assess.js';
import { changeOf } from '../model/due-change.js';
import { stampOf } from '../model/up-to-date.js';
import { hashesIn, replacing } from './hashes.js';
import { observe } from './observation.js';

const HEX = '0123456789abcdef';
const KUSTOMIZE = '2456789bcdfghkmt';

/**
 * Replaces each hash by its HMAC under a key that nobody keeps. What was equal still is, and no guess can be tried.
 * A hash that the planner works out for itself, such as a stamp, is replaced by what it will now work out.
 */
export function keyed(redacted: Snapshot): Snapshot {
  const key = randomBytes(32);
  const snapshot: Snapshot = { ...redacted, digests: 'keyed', management: redacted.management.map(withoutStamped) };
  const hashes = hashesIn(snapshot);
  // The planner works this one out from an image's name.
  for (const object of snapshot.management) hashes.delete(recordOf(object, Annotation.progress, Progress)?.addOn ?? '');

  const opaque = replacing(snapshot, hashes, (hash) => hmac(key, hash));
  const [before, after] = [unlessItFails(() => stampsIn(redacted)), unlessItFails(() => stampsIn(opaque))];
  return replacing(snapshot, hashes, (hash) => after[before.indexOf(hash)] ?? hmac(key, hash));
}

/** Of the same length and alphabet. */
function hmac(key: Buffer, hash: string): string {
  const alphabet = hash.length === 10 && [...hash].every((sign) => KUSTOMIZE.includes(sign)) ? KUSTOMIZE : HEX;
  const bytes = createHmac('sha512', key).update(hash).digest().subarray(0, hash.length);
  return [...bytes].map((byte) => alphabet[byte % alphabet.length]).join('');
}

/** It would keep the live stamp in force. */
function withoutStamped(object: KubeObject): KubeObject {
  const { [STAMPED_DIGEST]: stamped, ...annotations } = object.metadata.annotations ?? {};
  return stamped === undefined ? object : { ...object, metadata: { ...object.metadata, annotations } };
}

/** Of the spec, of what each Machine was made from, and of a revert to a Machine's version and template. */
function stampsIn(snapshot: Snapshot): string[] {
  const s = assess(observe(snapshot));
  const { spec } = s.plane;
  const earlier = s.replicas.flatMap((replica) => {
    const { desired, templateRef: infrastructureRef } = specOf(s, replica);
    const machineTemplate = { ...spec.machineTemplate, spec: { ...spec.machineTemplate.spec, infrastructureRef } };
    const plane: ControlPlane = { ...s.plane, spec: { ...spec, machineTemplate } };
    return [desired, { ...s.desired, version: desired.version }].map((one) => stampOf({ plane, desired: one }));
  });
  // A change has one name before `rollout.after`, and another from then on.
  const changes = (stamp: string): string[] => [-Infinity, Infinity].map((now) => changeOf({ ...s, stamp, now }));
  return [s.stamp, ...earlier].flatMap((stamp) => [stamp, ...changes(stamp)]);
}

/** A snapshot that the planner fails on is the one most wanted in a bug report. */
function unlessItFails(derive: () => string[]): string[] {
  try {
    return derive();
  } catch {
    return [];
  }
}
