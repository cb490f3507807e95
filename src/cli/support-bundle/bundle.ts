import { timestamp } from '../../objects/conditions.js';
import { isKubernetesName } from '../../sdk/address.js';
import { findPlane } from '../fleet.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagement } from '../management.js';
import { printLines, printWarning } from '../output.js';
import type { TemporalOptions } from '../temporal-settings.js';
import { checkIsNew, writeArchive } from './archive.js';
import { filesOf } from './files.js';
import { gather, Omissions, readVersions } from './gather.js';

/** A file's name may have 255 bytes, and a control plane's 253. */
const MAX_NAME = 63;

export async function bundleCommand(
  name: string,
  options: KubeOptions & TemporalOptions & { outputFile?: string },
): Promise<void> {
  if (!isKubernetesName(name))
    throw new InputError(`${JSON.stringify(name)} is not the name of a control plane or of its Cluster`);
  const folder = `quorate-support-${name.slice(0, MAX_NAME)}-${timestamp(Date.now()).replace(/[-:]/g, '')}`;
  const { outputFile = `${folder}.tar.gz` } = options;
  await checkIsNew(outputFile);
  const { files, notes } = await withManagement(options, async ({ kube, namespace }) => {
    const [plane, omissions] = [await findPlane(kube, namespace, name), new Omissions()];
    const [gathered, versions] = await Promise.all([
      gather(kube, plane, options, omissions),
      readVersions(kube, options, omissions),
    ]);
    return filesOf(gathered, versions);
  });
  for (const note of notes) printWarning(`quorate: left out of the bundle: ${note}`);
  await writeArchive(outputFile, folder, files);
  printLines([`Wrote ${outputFile}. It has names, addresses and reasons in it, so read it before you share it.`]);
}
