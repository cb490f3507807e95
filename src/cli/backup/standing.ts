import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { type BackupStanding, coverageOf, standingOf } from '../../backup/standing.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import { KubeError, type Reader } from '../../clients/kube/kube.js';
import { ageOf } from '../duration.js';
import { printWarning } from '../output.js';

/** Never fails. Whoever may not read backups sees none. */
export async function readStandings(
  kube: Reader,
  namespace: string | undefined,
): Promise<(plane: ControlPlane) => BackupStanding | undefined> {
  try {
    const policies = await listIfInstalled(kube, BackupPolicies, { namespace });
    const statuses = policies.length > 0 ? await kube.list(BackupStatuses, { namespace }) : [];
    const byKey = new Map(statuses.map((status) => [`${status.metadata.namespace}/${status.metadata.name}`, status]));
    return (plane) => {
      const covered = coverageOf(plane, policies, (key) => byKey.get(`${key.namespace}/${key.name}`));
      return covered && standingOf(covered);
    };
  } catch (error) {
    if (!(error instanceof KubeError && error.status === 403))
      printWarning(`quorate: backups are left out: ${causeOf(error)}`);
    return () => undefined;
  }
}

const since = (time: string): string => ageOf(Date.now() - Date.parse(time));

export function backupCell(standing: BackupStanding | undefined): string {
  if (!standing) return '-';
  return `${standing.recoveryPoint ? since(standing.recoveryPoint) : 'none'}${standing.problem ? ' (failing)' : ''}`;
}

export function backupLines({ policy, last, takenAt, recoveryPoint, problem, warning }: BackupStanding): string[] {
  const changes = recoveryPoint === takenAt ? '' : ' and the changes since';
  const point = recoveryPoint
    ? `The last recovery point is ${since(recoveryPoint)} old: backup ${last}${changes}.`
    : 'There is no backup yet.';
  const sentences = [point, problem && `${problem.charAt(0).toUpperCase()}${problem.slice(1)}`, warning];
  return ['', `Backups (BackupPolicy ${policy})`, ...sentences.flatMap((text) => (text ? `  ${text}` : []))];
}
