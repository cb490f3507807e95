// Who asked what of an object, when and why. The entries are written with the change itself, by resource version.
import { z } from 'zod';
import type { KubeObject } from '../api/meta.js';
import { Annotation, Prefix } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import { AuditEntry, recordOf } from '../api/records.js';
import { MAX_REASON_LENGTH } from '../api/temporal/pacing-messages.js';
import type { Signature } from '../api/temporal/standing.js';
import { listed, plain } from '../api/text.js';
import { memoize } from './compare.js';
import { timestamp } from './conditions.js';

export const MAX_ENTRIES = 50;
/** All annotations of an object may take 256 KiB, and a policy is read before every step. */
const MAX_BYTES = 64 * 1024;
const UID_START = 8;

const Trail = z.array(z.unknown());

export type Annotations = Record<string, string | null>;
export type NewEntry = Omit<AuditEntry, 'id' | 'at'> & Partial<AuditEntry>;

/** With the entries that this version cannot read, such as a later version's, which a write must keep. */
export const storedEntries = memoize(
  (object: KubeObject): unknown[] => recordOf(object, Annotation.audit, Trail) ?? [],
);

const isReadable = (entry: unknown): entry is AuditEntry => AuditEntry.safeParse(entry).success;

/** Oldest first. */
export const trailOf = memoize((object: KubeObject): AuditEntry[] => storedEntries(object).filter(isReadable));

/** The annotation with these added. The write must be conditional on the object's resource version. */
export function auditing(object: KubeObject, entries: NewEntry[], now: number): Record<string, string> {
  const added = entries.map(({ reason, ...entry }, index) => ({
    ...entry,
    id: entry.id ?? `${object.metadata.resourceVersion}.${index}`,
    at: entry.at ?? timestamp(now),
    reason: reason && shownReason(reason),
  }));
  const trail = [...storedEntries(object), ...added];
  // Who placed a hold is known for as long as it stands.
  const isNeeded = (entry: unknown): boolean =>
    isReadable(entry) &&
    entry === lastOnHold([...trailOf(object), ...added], entry.subject) &&
    entry.action === 'hold' &&
    hasAnnotation(object, holdAnnotation(entry.subject));
  for (const entry of storedEntries(object).filter((old) => !isNeeded(old)))
    if (trail.length > MAX_ENTRIES || Buffer.byteLength(JSON.stringify(trail)) > MAX_BYTES)
      trail.splice(trail.indexOf(entry), 1);
  return { [Annotation.audit]: JSON.stringify(trail) };
}

export function holdAnnotation(name: string | undefined): string {
  return name === undefined ? Annotation.hold : Prefix.hold + name;
}

export function lastOnHold(trail: AuditEntry[], name: string | undefined): AuditEntry | undefined {
  return trail.findLast(({ action, subject }) => (action === 'hold' || action === 'resume') && subject === name);
}

export function shownReason(text: string): string {
  return plain(text).slice(0, MAX_REASON_LENGTH);
}

/** A thousand names would not fit. */
export function concerning(planes: KubeObject[]): Pick<AuditEntry, 'uids' | 'controlPlanes'> {
  return {
    uids: planes.map(({ metadata }) => metadata.uid?.slice(0, UID_START)).join(),
    controlPlanes: listed(planes.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)),
  };
}

/** Whether an entry on a policy names this control plane. */
export function concerns({ uids }: AuditEntry, { metadata: { uid } }: KubeObject): boolean {
  return uid !== undefined && `,${uids},`.includes(`,${uid.slice(0, UID_START)},`);
}

export function signatureOf(entry: AuditEntry | undefined): Signature {
  return { by: entry?.by, at: entry?.at, reason: entry?.reason };
}

/** What was done, without who and why. */
export function actionPhrase({ action, subject, controlPlanes }: AuditEntry): string {
  const [named, those] = [subject ? ` ${subject}` : '', controlPlanes ? ` for ${controlPlanes}` : ''];
  const phrases: Record<AuditEntry['action'], string> = {
    hold: `Hold${named} placed`,
    resume: `Hold${named} lifted`,
    approve: `Wave${named} approved${those}`,
    revoke: `Approval of wave${named} revoked${those}`,
    openGate: `Gate of wave${named} opened`,
    failGate: `Gate of wave${named} failed`,
    override: `Holds and policy overridden${subject ? ` for${named}` : ''}`,
    halt: `Policy halted in wave${named}`,
    endHalt: 'Halt ended',
    restart: 'Restart requested',
    replace: `Replacement of${named} requested`,
    takeover: 'Taken over',
    release: 'Released',
    restore: `Restore${named} requested`,
    changeCas: `Change of the CAs allowed up to the phase${named}`,
    skipBackup: `Backup waived for${named}`,
  };
  return phrases[action];
}

/** As in ` by alice at 2026-12-01T09:00:00Z: "latency is up"`, or what is known of that. */
export function signed({ by, at, reason }: Signature): string {
  return `${by ? ` by ${by}` : ''}${at ? ` at ${at}` : ''}${reason ? `: ${JSON.stringify(reason)}` : ''}`;
}
