import { BackupAnnotation } from '../../api/backup.js';
import { refOf } from '../../api/objects.js';
import { awaitsBackup, runningVersion } from '../../backup/schedule.js';
import { markOf, openCaProgress } from '../../control-plane/model/ca.js';
import { withPrefix } from '../../objects/versions.js';
import { findPlane } from '../fleet.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs } from '../output.js';
import { resourceOf } from './create.js';

export async function skipCommand(name: string, options: KubeOptions & OutputOptions): Promise<void> {
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const { kind, metadata, spec } = plane;
    if (!awaitsBackup(plane) && runningVersion(plane) === withPrefix(spec.version))
      throw new Error(`${metadata.name} runs ${spec.version} already. Change its version first.`);
    const open = openCaProgress(plane);
    const phase = open?.stage === 'backup' && runningVersion(plane) === withPrefix(spec.version) ? open : undefined;
    const annotations = { [BackupAnnotation.skip]: phase ? markOf(phase) : spec.version };
    await kube.patch(resourceOf(plane), refOf(plane), { metadata: { annotations } });
    printAs(options, { kind, namespace, name: metadata.name, version: spec.version }, () => [
      phase
        ? `The phase ${phase.phase} of ${kind} ${namespace}/${metadata.name} ends without a backup.`
        : `The upgrade of ${kind} ${namespace}/${metadata.name} to ${spec.version} does not wait for a backup.`,
    ]);
  });
}
