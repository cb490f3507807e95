import type { KubeObject } from '../../api/meta.js';
import { ProviderObject } from '../../api/provider.js';
import { ignoring, type ProviderResource } from './kube.js';
import type { Transport } from './transport.js';

/** Long enough to keep CRD reads rare, and short enough to follow a provider's upgrade. */
const REMEMBER_MS = 5 * 60_000;

/** Finds the API version of a provider's kind from the contract labels on its CRD. */
export class ContractResolver {
  private readonly known = new Map<string, { resource: ProviderResource; until: number }>();

  constructor(private readonly transport: Transport) {}

  async resolve({ apiGroup, kind }: { apiGroup: string; kind: string }): Promise<ProviderResource | undefined> {
    const key = `${kind}.${apiGroup}`;
    const known = this.known.get(key);
    if (known && known.until > Date.now()) return known.resource;

    const plural = await this.pluralOf(apiGroup, kind);
    if (!plural) return undefined;
    const { metadata } = await this.transport.json<KubeObject>({
      path: `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.${apiGroup}`,
    });
    for (const contract of ['v1beta2', 'v1beta1'] as const) {
      const version = metadata.labels?.[`cluster.x-k8s.io/${contract}`]?.split('_').sort(byVersionPriority).at(-1);
      if (!version) continue;
      const apiVersion = `${apiGroup}/${version}`;
      const resource = { apiVersion, kind, plural, namespaced: true, schema: ProviderObject, contract };
      this.known.set(key, { resource, until: Date.now() + REMEMBER_MS });
      return resource;
    }
    throw new Error(`CRD ${metadata.name} has no contract label, such as cluster.x-k8s.io/v1beta2`);
  }

  private async pluralOf(apiGroup: string, kind: string): Promise<string | undefined> {
    if (!/^[a-z0-9][a-z0-9.-]*$/.test(apiGroup)) return undefined;
    const group = await this.transport
      .json<{ versions: { groupVersion: string }[] }>({ path: `/apis/${apiGroup}` })
      .catch(ignoring('NotFound'));
    for (const { groupVersion } of group?.versions ?? []) {
      const { resources } = await this.transport.json<{ resources: { name: string; kind: string }[] }>({
        path: `/apis/${groupVersion}`,
      });
      const served = resources.find((resource) => resource.kind === kind && !resource.name.includes('/'));
      if (served) return served.name;
    }
    return undefined;
  }
}

/** Kubernetes' order: alpha, beta, stable; then by number. */
function byVersionPriority(a: string, b: string): number {
  const rank = (version: string): number => (version.includes('alpha') ? 0 : version.includes('beta') ? 1 : 2);
  return rank(a) - rank(b) || a.localeCompare(b, 'en', { numeric: true });
}
