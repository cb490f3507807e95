import { type BackupRecord, type BackupStatus, BackupStatuses } from '../api/backup.js';
import { ignoring, type Kube } from '../clients/kube/kube.js';

const ATTEMPTS = 5;

/** A field that is undefined stays, and one that is null goes. */
export type Amendment = { [Field in keyof BackupRecord]?: BackupRecord[Field] | null };

/** Conditional on the version of `status`. Each field is replaced whole. */
export function writeRecord(kube: Kube, status: BackupStatus, amendment: Amendment): Promise<BackupStatus> {
  const fields = Object.entries(amendment).map(([name, value]) => {
    const before = status.status?.[name as keyof BackupRecord];
    if (!value || typeof value !== 'object' || typeof before !== 'object') return [name, value];
    const given: Record<string, unknown> = value;
    return [name, Object.fromEntries(Object.keys({ ...before, ...value }).map((key) => [key, given[key] ?? null]))];
  });
  return kube.patch(BackupStatuses, status.metadata, { status: Object.fromEntries(fields) }, { subresource: 'status' });
}

/** Writes what `amend` makes of the present record. Undefined if the object has gone, or if `amend` declines. */
export async function amendRecord(
  kube: Kube,
  { metadata: { namespace, name, uid } }: BackupStatus,
  amend: (record: BackupRecord) => Amendment | undefined,
): Promise<BackupStatus | undefined> {
  for (let attempt = 1; ; attempt++) {
    const status = await kube.get(BackupStatuses, { namespace, name });
    const amendment = status && status.metadata.uid === uid && amend(status.status ?? {});
    if (!amendment) return undefined;
    const writing = writeRecord(kube, status, amendment);
    const written = await (attempt < ATTEMPTS ? writing.catch(ignoring('Conflict')) : writing);
    if (written) return written;
  }
}
