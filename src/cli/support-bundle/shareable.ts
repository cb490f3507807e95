// Histories and Events quote stamps and tickets, which would confirm a guess at a secret. They get the snapshot's key.
import { BackupStatuses } from '../../api/backup.js';
import type { KubeObject } from '../../api/meta.js';
import { isA } from '../../api/resource.js';
import type { Snapshot } from '../../api/snapshot.js';
import { withoutSecrets } from '../../control-plane/observe/export.js';
import { keyed } from '../../control-plane/observe/keyed.js';

/** What kustomize adds to the name of a Secret is a hash of its data. */
const GENERATED_NAME = /-[2456789bcdfghkmt]{10}(?![\w-])/g;

export interface Contents<Texts> {
  snapshot: Snapshot;
  /** They are redacted as a snapshot's are. */
  objects: KubeObject[];
  /** Free of secrets, but not of their hashes. */
  texts: Texts;
}

/** A hash has the same replacement in all three, so a ticket can be followed from file to file. */
export function shareable<Texts>(plain: Contents<Texts>): Contents<Texts> {
  const snapshot = withoutSecrets(plain.snapshot);
  const { management: objects } = withoutSecrets({ ...plain.snapshot, management: plain.objects, workload: undefined });
  const all = [...snapshot.management, ...objects];
  const [stored, texts] = [JSON.stringify(snapshot), stringsIn(plain.texts)];
  // `keyed` knows a hash by the field that it stands in, and then replaces it everywhere.
  const hints = [
    ...texts.map((message) => ({ message })),
    ...all.flatMap((object) => (isA(BackupStatuses, object) ? { stamp: object.status?.chain?.digest } : [])),
    // A Secret that the spec no longer names.
    ...texts
      .flatMap((text) => text.match(GENERATED_NAME) ?? [])
      .flatMap((name) => (stored.includes(name) ? [] : { secret: { name } })),
  ];
  const whole = { ...snapshot, management: all, texts: plain.texts, hints };
  const { management, texts: keyedTexts, hints: _, ...rest } = keyed(whole) as typeof whole;
  const { length } = snapshot.management;
  return {
    snapshot: { ...rest, management: management.slice(0, length) },
    objects: management.slice(length),
    texts: keyedTexts,
  };
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
