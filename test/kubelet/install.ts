import { realKubeletSoftware } from '../../src/local/real-kubelet/machine.js';
import { installAllTools, KUBERNETES_VERSIONS } from '../../src/local/tools.js';

/** Runs before the stories, so that no deadline has to cover a download. It fails where the host lacks something. */
export async function setup(): Promise<void> {
  await installAllTools();
  for (const version of KUBERNETES_VERSIONS) await realKubeletSoftware(version);
}
