// What kubeadm needs while ca.crt holds two certificates.
import { posix } from 'node:path';
import type { ClusterConfiguration, KubeadmConfigSpec } from '../../../api/kubeadm-config.js';
import { digest } from '../../../objects/compare.js';

const SCRIPT = '/run/kubeadm/quorate-ca-bundle.sh';
const KUBECONFIG_PHASE = 'control-plane-prepare/kubeconfig';
const SIGNER_FLAG = 'cluster-signing-cert-file';
const KEY_FLAG =
  /^(cluster-signing-.*|(requestheader-)?client-ca|root-ca|(peer-)?trusted-ca|service-account-.*key)-file$/;

export const LOCAL_MODE = 'ControlPlaneKubeletLocalMode';

type Flag = { name: string; value: string };

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

function inPki(config: ClusterConfiguration | undefined, file: string): string {
  return posix.join(config?.certificatesDir || '/etc/kubernetes/pki', file);
}

/** The controller manager exits unless its signing certificate is alone in its file. */
export function signerCommand(config: ClusterConfiguration | undefined): string {
  return `sed '/END CERTIFICATE/q' ${quoted(inPki(config, 'ca.crt'))} >${quoted(inPki(config, 'ca-signer.crt'))}`;
}

/** With the flag that names that file, or without it. `stored` may have it as a digest, which then stays. */
export function withSigner(config: ClusterConfiguration, wanted: boolean, stored = config): ClusterConfiguration {
  const value = inPki(config, 'ca-signer.crt');
  const isOurs = (flag: Flag): boolean => flag.name === SIGNER_FLAG && digest(flag.value) === digest(value);
  const flagsOf = ({ controllerManager }: ClusterConfiguration): Flag[] =>
    Array.isArray(controllerManager?.extraArgs) ? controllerManager.extraArgs : [];
  if (wanted === flagsOf(config).some(isOurs)) return config;
  const ours = wanted ? [flagsOf(stored).find(isOurs) ?? { name: SIGNER_FLAG, value }] : [];
  const extraArgs = [...flagsOf(config).filter((flag) => !isOurs(flag)), ...ours];
  return { ...config, controllerManager: { ...config.controllerManager, extraArgs } };
}

/**
 * kubeadm puts only the first certificate into admin.conf, and then joins with that through the load balancer, where
 * servers of the other CA answer. So the kubeconfigs are made beforehand, and get both.
 */
export function joinWithBundle(join: KubeadmConfigSpec): KubeadmConfigSpec {
  const { clusterConfiguration, joinConfiguration, files = [], preKubeadmCommands = [] } = join;
  const content = `set -e
${signerCommand(clusterConfiguration)}
for phase in certs kubeconfig; do
  kubeadm join phase control-plane-prepare $phase --config /run/kubeadm/kubeadm-join-config.yaml
done
bundle=$(base64 <${quoted(inPki(clusterConfiguration, 'ca.crt'))} | tr -d '\\n')
cd /etc/kubernetes
sed -i "s|certificate-authority-data:.*|certificate-authority-data: $bundle|" admin.conf controller-manager.conf scheduler.conf
`;
  return {
    ...join,
    joinConfiguration: {
      ...joinConfiguration,
      skipPhases: [...(joinConfiguration?.skipPhases ?? []), KUBECONFIG_PHASE],
    },
    files: [...files, { path: SCRIPT, owner: 'root:root', permissions: '0600', content }],
    preKubeadmCommands: [...preKubeadmCommands, `sh ${SCRIPT}`],
  };
}

/** As the control plane's spec has it, so that these additions are no drift and are not copied twice. */
export function withoutBundle(spec: KubeadmConfigSpec): KubeadmConfigSpec {
  const { files, preKubeadmCommands, joinConfiguration } = spec;
  if (!files?.some(({ path }) => path === SCRIPT)) return spec;
  return {
    ...spec,
    joinConfiguration: { ...joinConfiguration, skipPhases: joinConfiguration?.skipPhases?.slice(0, -1) },
    files: files.filter(({ path }) => path !== SCRIPT),
    preKubeadmCommands: preKubeadmCommands?.slice(0, -1),
  };
}

export function bundleRefusal({
  format,
  clusterConfiguration,
  joinConfiguration,
}: KubeadmConfigSpec): string | undefined {
  const { apiServer, controllerManager, etcd } = clusterConfiguration ?? {};
  const own = [apiServer, controllerManager, etcd?.local]
    .flatMap((part) => part?.extraArgs ?? [])
    .find(({ name }) => KEY_FLAG.test(name));
  const rules: [broken: unknown, sentence: string][] = [
    [format === 'ignition', 'its hosts boot with Ignition, and a rotation is proved only with cloud-config'],
    [own, `it sets the flag ${own?.name}, whose file would not follow the new keys`],
    [
      joinConfiguration?.discovery?.bootstrapToken?.caCertHashes?.length || joinConfiguration?.discovery?.file,
      'its joinConfiguration.discovery names the CA',
    ],
    // The first new kubelet gets its certificate from an old controller manager, and only its own API server takes that to the end.
    [clusterConfiguration?.featureGates?.[LOCAL_MODE] === false, `it turns off the feature gate ${LOCAL_MODE}`],
  ];
  return rules.find(([broken]) => broken)?.[1];
}
