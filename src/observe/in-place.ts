import { Namespaces } from '../api/core.js';
import { ExtensionConfigs } from '../api/extension-config.js';
import { selects } from '../api/objects.js';
import { ignoring, type Kube } from '../kube/kube.js';

/** The runtime extensions that upstream asks to update a namespace's control plane Machines in place, by name. */
export async function inPlaceUpdaters(kube: Kube, namespace: string): Promise<string[]> {
  const all = (await kube.list(ExtensionConfigs).catch(ignoring('NotFound'))) ?? [];
  const updaters = all.filter(({ status }) =>
    status?.handlers?.some(({ requestHook }) => requestHook.hook === 'CanUpdateMachine'),
  );
  const home = updaters.length > 0 ? await kube.get(Namespaces, { name: namespace }) : undefined;
  return updaters
    .filter(({ spec }) => home && selects(spec?.namespaceSelector ?? {}, home))
    .map(({ metadata }) => metadata.name);
}
