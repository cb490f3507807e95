import { type Cluster, endpointOf } from '../../api/cluster.js';
import type { InitConfiguration, JoinConfiguration, KubeadmConfigSpec } from '../../api/kubeadm-config.js';
import { withPrefix } from '../../objects/versions.js';
import { UNINITIALIZED } from '../machine/node-setup.js';
import { yamlText } from './yaml-text.js';

// Cluster API's v1beta2 types as kubeadm's v1beta4. They differ in how they write durations, and little else.

const apiVersion = 'kubeadm.k8s.io/v1beta4';

export function initDocuments(spec: KubeadmConfigSpec, cluster: Cluster, version: string): string {
  const { certificateValidityPeriodDays, caCertificateValidityPeriodDays, ...shared } = spec.clusterConfiguration ?? {};
  const { pods, services, serviceDomain } = cluster.spec.clusterNetwork ?? {};
  const hours = (days: number | undefined): string | undefined => (days ? `${days * 24}h` : undefined);
  const init = spec.initConfiguration ?? {};
  return [
    {
      apiVersion,
      kind: 'ClusterConfiguration',
      ...shared,
      clusterName: cluster.metadata.name,
      kubernetesVersion: withPrefix(version),
      controlPlaneEndpoint: shared.controlPlaneEndpoint || endpointOf(cluster),
      networking: {
        dnsDomain: serviceDomain,
        podSubnet: pods?.cidrBlocks.join(),
        serviceSubnet: services?.cidrBlocks.join(),
      },
      certificateValidityPeriod: hours(certificateValidityPeriodDays),
      caCertificateValidityPeriod: hours(caCertificateValidityPeriodDays),
    },
    {
      apiVersion,
      kind: 'InitConfiguration',
      ...init,
      bootstrapTokens: init.bootstrapTokens?.map(({ ttlSeconds, ...token }) => ({
        ...token,
        ttl: ttlSeconds === undefined ? undefined : `${ttlSeconds}s`,
      })),
      timeouts: durations(init),
    },
  ]
    .map((document) => `---\n${yamlText(document)}`)
    .join('');
}

export function joinDocument(join: JoinConfiguration, controlPlane: boolean): string {
  const { nodeRegistration } = join;
  const taints = (nodeRegistration?.taints ?? []).filter(({ key }) => key !== UNINITIALIZED.key);
  const role = controlPlane
    ? { controlPlane: join.controlPlane ?? {} }
    : { nodeRegistration: { ...nodeRegistration, taints: [...taints, UNINITIALIZED] } };
  return `---\n${yamlText({ apiVersion, kind: 'JoinConfiguration', ...join, ...role, timeouts: durations(join) })}`;
}

function durations({ timeouts }: InitConfiguration | JoinConfiguration): object | undefined {
  return (
    timeouts &&
    Object.fromEntries(Object.entries(timeouts).map(([name, count]) => [name.replace(/Seconds$/, ''), `${count}s`]))
  );
}
