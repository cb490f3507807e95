import { BackupPolicies, type BackupPolicy, type BackupStatus, BackupStatuses } from '../../api/backup.js';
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
    return standingsIn(policies, statuses);
  } catch (error) {
    if (!(error instanceof KubeError && error.status === 403))
      printWarning(`quorate: backups are left out: ${causeOf(error)}`);
    return () => undefined;
  }
}

export function standingsIn(
  policies: BackupPolicy[],
  statuses: BackupStatus[],
): (plane: ControlPlane) => BackupStanding | undefined {
  const policiesBeside = backupPoliciesBy(policies);
  const byKey = new Map(statuses.map((status) => [`${status.metadata.namespace}/${status.metadata.name}`, status]));
  return (plane) => {
    const covered = coverageOf(plane, policiesBeside(plane), (key) => byKey.get(`${key.namespace}/${key.name}`));
    return covered && standingOf(covered);
  };
}

/** Finds those in any control plane's namespace. A fleet may have a namespace and a policy for each cluster. */
export function backupPoliciesBy(policies: BackupPolicy[]): (plane: ControlPlane) => BackupPolicy[] {
  const index = new Map<string | undefined, BackupPolicy[]>();
  for (const policy of policies)
    if (!index.get(policy.metadata.namespace)?.push(policy)) index.set(policy.metadata.namespace, [policy]);
  return ({ metadata }) => index.get(metadata.namespace) ?? [];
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
