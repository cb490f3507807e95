import { Namespaces } from '../../api/core.js';
import { canUpdateHandlers, ExtensionConfigs, isUndiscovered } from '../../api/extension-config.js';
import type { KubeObject } from '../../api/meta.js';
import { selects } from '../../api/objects.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import type { Reader } from '../../clients/kube/kube.js';

/** The runtime extensions that upstream asks to update a namespace's control plane Machines in place, or may turn out to. */
export async function inPlaceUpdaters(kube: Reader, namespace = ''): Promise<KubeObject[]> {
  const updaters = (await listIfInstalled(kube, ExtensionConfigs)).filter(
    (one) => canUpdateHandlers(one).length > 0 || isUndiscovered(one),
  );
  const home = updaters.length > 0 ? await kube.get(Namespaces, { name: namespace }) : undefined;
  return updaters.filter(({ spec }) => home && selects(spec?.namespaceSelector ?? {}, home));
}
