import { contradictions, KubeadmConfigSpec } from '../../../api/kubeadm-config.js';
import type { KubeadmControlPlane } from '../../../api/kubeadm-control-plane.js';
import { error, type Remark, unknownKeys, warning } from '../../model/fields.js';
import { surgeRemarks } from '../surge.js';
import { resolveSpec } from './resolved-spec.js';
import { webhookRefusals } from './webhook-rules.js';

const BOOTSTRAP = 'spec.kubeadmConfigSpec';
const MAX_SURGE = 'spec.rollout.strategy.rollingUpdate.maxSurge';
const EXTRAS = 'extraEnvs extraVolumes';

/** Cluster API's bootstrap fields that the schema leaves out because no decision reads them, by their parent's key. */
const UNREAD = new Map(
  Object.entries({
    kubeadmConfigSpec: 'diskSetup ignition mounts ntp',
    apiServer: EXTRAS,
    controllerManager: EXTRAS,
    scheduler: EXTRAS,
    local: 'dataDir extraEnvs peerCertSANs serverCertSANs',
    extraVolumes: 'name hostPath mountPath pathType readOnly',
    extraEnvs: 'name value valueFrom',
    valueFrom: 'configMapKeyRef fieldRef fileKeyRef resourceFieldRef secretKeyRef',
    configMapKeyRef: 'name key optional',
    secretKeyRef: 'name key optional',
    fieldRef: 'apiVersion fieldPath',
    fileKeyRef: 'volumeName path key optional',
    resourceFieldRef: 'containerName resource divisor',
    nodeRegistration: 'criSocket ignorePreflightErrors imagePullSerial',
    taints: 'timeAdded',
    timeouts:
      'controlPlaneComponentHealthCheckSeconds discoverySeconds etcdAPICallSeconds kubeletHealthCheckSeconds kubernetesAPICallSeconds tlsBootstrapSeconds',
    bootstrapTokens: 'description expires groups usages',
    file: 'kubeConfig',
    kubeConfig: 'cluster user',
    cluster: 'server tlsServerName insecureSkipTLSVerify certificateAuthorityData proxyURL',
    user: 'authProvider exec',
    authProvider: 'name config',
    exec: 'apiVersion command args env provideClusterInfo',
    env: 'name value',
    users: 'gecos groups homeDir inactive lockPassword primaryGroup shell sshAuthorizedKeys sudo',
    diskSetup: 'filesystems partitions',
    filesystems: 'device filesystem label partition overwrite replaceFS extraOpts',
    partitions: 'device layout diskLayout overwrite tableType',
    diskLayout: 'percentage partitionType',
    ntp: 'enabled servers',
    ignition: 'containerLinuxConfig',
    containerLinuxConfig: 'additionalConfig strict',
  }).map(([parent, names]) => [parent, names.split(' ')]),
);

/** What the planner would take, but Cluster API would reject at admission. */
export function admission(plane: KubeadmControlPlane): Remark[] {
  const desired = resolveSpec(plane);
  const { maxSurge, replicas, certificateLifeMs = Infinity, renewalWindowMs = 0, authorityDays = 3650 } = desired;
  const nameTemplate = plane.spec.machineNaming?.template ?? '';
  const bootstrap = plane.spec.kubeadmConfigSpec ?? {};
  const rules: [broken: boolean, field: string, message: string][] = [
    [maxSurge === 0 && replicas < 3, MAX_SURGE, 'can be 0 only with 3 or more replicas'],
    [
      renewalWindowMs >= certificateLifeMs,
      'spec.rollout.before.certificatesExpiryDays',
      "must be less than a certificate's lifetime, or each new Machine would be due for replacement",
    ],
    [
      (bootstrap.clusterConfiguration?.certificateValidityPeriodDays ?? 0) > authorityDays,
      `${BOOTSTRAP}.clusterConfiguration.certificateValidityPeriodDays`,
      `must not exceed the CA's ${authorityDays} days`,
    ],
    [
      nameTemplate.includes('.random') && !nameTemplate.includes('{{ .random }}'),
      'spec.machineNaming.template',
      'must spell {{ .random }} with one space on each side',
    ],
  ];
  return [
    ...surgeRemarks(plane.spec.rollout?.strategy?.rollingUpdate?.maxSurge, MAX_SURGE),
    ...rules.filter(([broken]) => broken).map(([, field, message]) => error(field, message)),
    ...[...contradictions(bootstrap), ...webhookRefusals(bootstrap)].map(([field, message]) =>
      error(`${BOOTSTRAP}.${field}`, message),
    ),
    // A fork or a later release may know it, so it is no error.
    ...unknownKeys(KubeadmConfigSpec, bootstrap, BOOTSTRAP, UNREAD).map((field) =>
      warning(field, 'is not a field of Cluster API v1.14. Quorate passes it through; check its spelling'),
    ),
  ];
}
