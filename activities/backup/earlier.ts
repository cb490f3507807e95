import { type BackupRecord, versionOf } from '../../src/api/backup.js';
import { causeOf } from '../../src/api/cause.js';
import { foldersIn, timelinesIn } from '../../src/backup/catalogue.js';
import { FILES } from '../../src/backup/format.js';
import { destinationOf, Repository } from '../../src/backup/repository.js';
import type { Subject } from '../../src/backup/schedule.js';
import type { Kube } from '../../src/clients/kube/kube.js';

const DEADLINE_MS = 20_000;

/** Whether the store has backups under the name of a cluster that is still to be made. Those under another key count too. */
export async function earlierBackups(kube: Kube, { policy, status }: Subject): Promise<BackupRecord['earlier']> {
  let repository: Repository | undefined;
  try {
    repository = new Repository(
      await destinationOf(kube, policy),
      status.metadata.name,
      AbortSignal.timeout(DEADLINE_MS),
    );
    const folders = await foldersIn(repository, await timelinesIn(repository));
    return { policy: versionOf(policy), newest: folders.findLast(({ files }) => files.has(FILES.manifest))?.id };
  } catch (error) {
    return { policy: versionOf(policy), failure: causeOf(error) };
  } finally {
    repository?.close();
  }
}
