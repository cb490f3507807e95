import { shareable } from '../control-plane/observe/export.js';
import { presentOf } from './fleet.js';
import { type KubeOptions, withManagement } from './management.js';
import { print } from './output.js';
import { findPlaneToRead } from './target.js';

export async function snapshotCommand(name: string, options: KubeOptions & { output: 'json' | 'yaml' }): Promise<void> {
  await withManagement(options, async ({ kube, namespace }) => {
    const plane = await findPlaneToRead(kube, namespace, name);
    print(shareable(await presentOf(kube, plane)), options.output);
  });
}
