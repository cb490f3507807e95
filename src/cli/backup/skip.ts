import { BackupAnnotation } from '../../api/backup.js';
import { awaitsBackup, runningVersion } from '../../backup/schedule.js';
import { amend } from '../../clients/kube/amend.js';
import { markOf, openCaProgress } from '../../control-plane/model/ca.js';
import { auditing } from '../../objects/audit.js';
import { withPrefix } from '../../objects/versions.js';
import { findPlane } from '../fleet.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs } from '../output.js';
import { type ReasonOptions, sign } from '../signature.js';
import { resourceOf } from './create.js';

export async function skipCommand(name: string, options: KubeOptions & OutputOptions & ReasonOptions): Promise<void> {
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const { kind, metadata, spec } = plane;
    if (!awaitsBackup(plane) && runningVersion(plane) === withPrefix(spec.version))
      throw new Error(`${metadata.name} runs ${spec.version} already. Change its version first.`);
    const open = openCaProgress(plane);
    const phase = open?.stage === 'backup' && runningVersion(plane) === withPrefix(spec.version) ? open : undefined;
    const subject = phase ? markOf(phase) : spec.version;
    const entry = { action: 'skipBackup', subject, ...(await sign(kube, options)) } as const;
    await amend(kube, resourceOf(plane), plane, (latest) => ({
      annotations: { [BackupAnnotation.skip]: subject, ...auditing(latest, [entry], Date.now()) },
    }));
    printAs(options, { kind, namespace, name: metadata.name, version: spec.version }, () => [
      phase
        ? `The phase ${phase.phase} of ${kind} ${namespace}/${metadata.name} ends without a backup.`
        : `The upgrade of ${kind} ${namespace}/${metadata.name} to ${spec.version} does not wait for a backup.`,
    ]);
  });
}
