import { RKE2ControlPlane } from '../../../api/rke2-control-plane.js';
import { isRecord } from '../../../objects/compare.js';
import { error, type Remark, unknownKeys, warning } from '../../model/fields.js';
import { surgeRemarks } from '../surge.js';
import { comparable } from './compare.js';
import { BOOTSTRAP_FIELDS, resolveSpec } from './resolved-spec.js';

const COMPONENT = 'extraArgs extraEnv extraMounts overrideImage';
const REFERENCE = 'apiVersion kind name namespace uid resourceVersion fieldPath';
const REFERENCES =
  'auditPolicySecret cloudProviderConfigMap encryptionKeySecret endpointCAsecret externalDatastoreSecret imageCredentialProviderConfigMap manifestsConfigMapReference resolvConf s3CredentialSecret';
const SOURCE = 'name namespace key';

/** Upstream's fields that the schema leaves out because no decision reads them, by their parent's key. */
const UNREAD = new Map(
  Object.entries({
    files: 'owner permissions contentFrom',
    contentFrom: 'secret configMap',
    secret: SOURCE,
    configMap: SOURCE,
    agentConfig:
      'additionalUserData airGapped airGappedChecksum cisProfile containerRuntimeEndpoint dataDir enableContainerdSElinux imageCredentialProviderConfigMap kubeProxy kubelet kubeletPath loadBalancerPort nodeLabels nodeName nodeTaints ntp podSecurityAdmissionConfigFile protectKernelDefaults resolvConf runtimeImage snapshotter systemDefaultRegistry',
    additionalUserData: 'config data strict',
    ntp: 'enabled servers',
    privateRegistriesConfig: 'mirrors',
    serverConfig:
      'advertiseAddress auditPolicySecret bindAddress cloudControllerManager cloudProviderConfigMap cloudProviderName clusterDNS clusterDomain embeddedRegistry etcd kubeAPIServer kubeControllerManager kubeScheduler pauseImage secretsEncryption serviceNodePortRange supervisorMetrics tlsSan',
    disableComponents: 'pluginComponents',
    etcd: 'backupConfig customConfig exposeMetrics',
    backupConfig: 'directory disableAutomaticSnapshots retention s3 scheduleCron snapshotName',
    s3: 'bucket endpoint endpointCAsecret enforceSslVerify folder region s3CredentialSecret',
    secretsEncryption: 'encryptionKeySecret provider',
    kubelet: COMPONENT,
    kubeProxy: COMPONENT,
    kubeAPIServer: COMPONENT,
    kubeControllerManager: COMPONENT,
    kubeScheduler: COMPONENT,
    cloudControllerManager: COMPONENT,
    customConfig: COMPONENT,
    ...Object.fromEntries(REFERENCES.split(' ').map((key) => [key, REFERENCE])),
  }).map(([parent, names]) => [parent, names.split(' ')]),
);

/** What the planner would take, but upstream would reject at admission, and what is allowed but unwise. */
export function admission(plane: RKE2ControlPlane): Remark[] {
  const { spec } = plane;
  const { replicas, maxSurge, externalEtcd } = resolveSpec(plane);
  const bootstrap = Object.fromEntries(Object.entries(spec).filter(([key]) => BOOTSTRAP_FIELDS.includes(key)));
  const ignition = spec.agentConfig?.format === 'ignition';
  const rules: [broken: unknown, remark: Remark][] = [
    [
      !spec.rolloutStrategy,
      error('spec.rolloutStrategy', 'is missing. Add {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}'),
    ],
    [
      spec.serverConfig?.cniMultusEnable && !spec.serverConfig.cni,
      error('spec.serverConfig.cni', 'is missing, and cniMultusEnable needs it'),
    ],
    ...(spec.files ?? []).map(({ encoding }, index): [unknown, Remark] => [
      ignition && encoding?.startsWith('gzip'),
      error(`spec.files[${index}].encoding`, 'gzip is not available with the format ignition'),
    ]),
    ...Object.entries(spec.privateRegistriesConfig?.configs ?? {}).map(([name, config]): [unknown, Remark] => [
      !comparable({ authSecret: config.authSecret, tls: config.tls }),
      error(`spec.privateRegistriesConfig.configs.${name}`, 'needs authSecret, tls or both'),
    ]),
    [
      replicas > 0 && replicas % 2 === 0 && !externalEtcd,
      warning(
        'spec.replicas',
        `is ${replicas}, and etcd survives no more failures with that than with ${replicas - 1}`,
      ),
    ],
    [
      maxSurge === 0 && replicas === 1,
      warning('spec.rolloutStrategy.rollingUpdate.maxSurge', 'is 0, which blocks every rollout of a single Machine'),
    ],
  ];
  return [
    ...surgeRemarks(plane.spec.rolloutStrategy?.rollingUpdate?.maxSurge, 'spec.rolloutStrategy.rollingUpdate.maxSurge'),
    ...rules.filter(([broken]) => broken).map(([, remark]) => remark),
    ...foreignReferences(bootstrap, 'spec', plane.metadata.namespace).map((field) =>
      warning(field, "names another namespace. Quorate reads nothing there, but upstream's bootstrap provider will"),
    ),
    // A fork or a later release may know it, so it is no error.
    ...unknownKeys(RKE2ControlPlane.shape.spec, bootstrap, 'spec', UNREAD).map((field) =>
      warning(field, 'is not a field of the RKE2 provider v0.25. Quorate passes it through; check its spelling'),
    ),
  ];
}

function foreignReferences(value: unknown, path: string, home: string | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => foreignReferences(item, `${path}[${index}]`, home));
  if (!isRecord(value)) return [];
  if (home && value.name && value.namespace && value.namespace !== home) return [`${path}.namespace`];
  return Object.entries(value).flatMap(([key, item]) => foreignReferences(item, `${path}.${key}`, home));
}
