import { isDeleting } from '../../src/api/objects.js';
import { restoreClaimOf } from '../../src/api/restore.js';
import { liveIntent } from '../../src/control-plane/machines/intent.js';
import { quorumOf, restoreOf } from '../../src/control-plane/model/restore.js';
import { cannotBegin, lacksConsent, unrestorable } from '../../src/restore/refusals.js';
import { backupsOf, NO_POLICY } from './backup-first.js';
import { annotatePlane, claimFor, failed, managementUid, type Outcome, type RestoreContext } from './context.js';

/** The claim comes after the refusals, so a request that is applied again holds up no repair. */
export async function check(context: RestoreContext): Promise<Outcome> {
  const { restore, plane, ports } = context;
  const { spec } = restore;
  const s = context.plan.state;
  if ((spec.backup === undefined) === (spec.upload === undefined))
    return failed('it needs either a backup or an upload');
  const refusal = unrestorable(s, await managementUid(ports)) ?? cannotBegin(s, spec) ?? lacksConsent(s, spec);
  if (refusal) return failed(refusal);
  if (await (await context.store()).hasRun())
    return failed('the store shows that this restore has run before. Another needs another name');
  const hadQuorum = spec.backUpFirst || restore.status?.hadQuorum || quorumOf(s) === 'held' || undefined;
  if (hadQuorum && spec.backUpFirst !== false && !(await backupsOf(context))) return failed(NO_POLICY);

  if (restoreClaimOf(plane)?.uid !== restore.metadata.uid) {
    const other = restoreOf(s);
    if (other && !isDeleting(other))
      return failed(`ClusterRestore ${other.metadata.name} is under way. To replace it, delete it with --wait=false`);
    await annotatePlane(context, claimFor(restore));
    return { hadQuorum, message: 'The control plane is held for this restore.' };
  }
  // Its parts could be taken for the seed's.
  if (liveIntent(s)?.action === 'createMachine') return { hadQuorum, message: 'Waiting for an earlier step to end.' };
  return { phase: 'Build', hadQuorum, message: 'Downloading the backup, and building the database for the seed.' };
}
