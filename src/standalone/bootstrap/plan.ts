import { type Cluster, endpointOf } from '../../api/cluster.js';
import { ConfigMaps, type Secret, Secrets } from '../../api/core.js';
import { type KubeadmConfig, KubeadmConfigs } from '../../api/kubeadm-config.js';
import type { Machine } from '../../api/machine.js';
import { Annotation, CLUSTER_SECRET_TYPE, Label, secretName } from '../../api/names.js';
import { asController, controllerOf, hasAnnotation, isControlledBy, isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { secretData, secretText } from '../../clients/kube/secret-data.js';
import { publicKeyPins } from '../../clients/pki/inspect.js';
import { newCondition } from '../../objects/conditions.js';
import { type HostSpec, refusalsOf } from '../../objects/host-spec.js';
import { isAtLeast, isVersion } from '../../objects/versions.js';
import { claim, edit, isControlPlaneMachine, remove } from '../ownership.js';
import {
  hasInfrastructure,
  isInitialized,
  pauseOf,
  pollAt,
  type RolePlan,
  type RoleStep,
  step,
  timeOf,
} from '../plan.js';
import { cloudConfig, type SecretKey, secretsNeeded } from './cloud-config.js';
import { awaitInitLock, holderOf } from './init-lock.js';
import { initDocuments, joinDocument } from './kubeadm-documents.js';
import { isLeaving, TOKEN_GONE, tokenCare } from './token.js';
import type { BootstrapView, Sources } from './view.js';

/** What stands between a config and its boot data. */
interface Pending {
  message: string;
  reason?: string;
  step?: RoleStep<'bootstrap'>;
  /** Secrets are not watched. */
  poll?: boolean;
}

/** For a config that is paused, or whose Machine or Cluster is not there. */
export function planIdle(config: KubeadmConfig, machine?: Machine, cluster?: Cluster): RolePlan<'bootstrap'> {
  const pause = pauseOf(config, cluster);
  const state = machine
    ? `Cluster ${machine.spec.clusterName} does not exist.`
    : 'Waiting for a Machine to name this config in spec.bootstrap.configRef.';
  if (pause.status === 'True') return { desiredConditions: [pause], state: pause.message };
  const waiting = config.status?.dataSecretName ? [] : [newCondition('Ready', false, 'NotReady', state)];
  return { desiredConditions: [...waiting, pause], state };
}

/** Boot data is rendered once: a host may have read it. */
export function isPublished({ config, machine, data }: Pick<BootstrapView, 'config' | 'machine' | 'data'>): boolean {
  if (machine.spec.bootstrap.dataSecretName !== undefined) return true;
  return data !== undefined && (isControlledBy(data, config) || (isFrom(data, config) && holdsTokenOf(data, config)));
}

/** No earlier config of this name can have had the token that was chosen for this one, whatever UIDs a restore gave. */
function holdsTokenOf(data: Secret, config: KubeadmConfig): boolean {
  const token = config.spec?.joinConfiguration?.discovery?.bootstrapToken?.token;
  if (!token || !hasAnnotation(config, Annotation.joinToken)) return false;
  return secretText(data, 'value')?.includes(token) ?? false;
}

export function planBootstrap(view: BootstrapView): RolePlan<'bootstrap'> {
  const { config, machine, cluster, data, sources, now } = view;
  const observedGeneration = config.metadata.generation;
  const pause = pauseOf(config, cluster);

  if (sources) {
    const { message, reason = 'NotAvailable', step, poll } = towardsData(view, sources);
    return {
      status: { observedGeneration },
      desiredConditions: [
        newCondition('Ready', false, 'NotReady', message),
        newCondition('DataSecretAvailable', false, reason, message),
        pause,
      ],
      step,
      state: message,
      deadlines: poll ? [pollAt(timeOf(config.metadata.creationTimestamp), now)] : [],
    };
  }

  const care = tokenCare(view);
  // After a restore the Secret names the config's old UID, and would be collected.
  const owning =
    data && !isDeleting(config) && isFrom(data, config)
      ? claim(Secrets, data, { owner: asController(config) })
      : undefined;
  return {
    status: {
      observedGeneration,
      initialization: { dataSecretCreated: true },
      dataSecretName: machine.spec.bootstrap.dataSecretName ?? config.metadata.name,
    },
    desiredConditions: [
      care.gone ? newCondition('Ready', false, TOKEN_GONE, care.obstacle) : newCondition('Ready', true, 'Ready'),
      newCondition('DataSecretAvailable', true, 'Available', care.obstacle),
      newCondition('CertificatesAvailable', true, 'Available'),
      pause,
    ],
    step: step('OwnData', 'Own the boot data', owning) ?? care.step,
    state: care.obstacle ?? (care.renewAt ? 'Keeping the token valid until the Node joins' : 'The boot data is ready'),
    deadlines: care.renewAt ? [care.renewAt] : [],
  };
}

/** A restore may drop owners, and boot data is then known by its form. */
function isFrom(data: Secret, config: KubeadmConfig): boolean {
  const controller = controllerOf(data);
  if (controller) return controller.kind === config.kind && controller.name === config.metadata.name;
  const cluster = config.metadata.labels?.[Label.clusterName];
  const isOfCluster = cluster !== undefined && data.metadata.labels?.[Label.clusterName] === cluster;
  return isOfCluster && data.type === CLUSTER_SECRET_TYPE && data.data?.format !== undefined;
}

function towardsData(view: BootstrapView, sources: Sources): Pending {
  const { config, machine, cluster } = view;
  const obstacle = obstacleTo(view, sources);
  if (obstacle) return obstacle;
  const spec = config.spec ?? {};
  if (!isInitialized(cluster))
    return (
      awaitInitLock(view, sources) ??
      publish(view, sources, 'init', initDocuments(spec, cluster, machine.spec.version ?? ''))
    );

  const choosing = completeDiscovery(view, sources);
  const care = choosing ? { step: choosing } : tokenCare(view);
  if (care.step || care.obstacle) return { message: care.obstacle ?? 'Making a token to join with.', step: care.step };
  return publish(view, sources, 'join', joinDocument(spec.joinConfiguration ?? {}, isControlPlaneMachine(machine)));
}

function obstacleTo({ config, machine, cluster, data }: BootstrapView, sources: Sources): Pending | undefined {
  const { spec = {} } = config;
  const { name } = cluster.metadata;
  const { version = '' } = machine.spec;
  const controlPlane = isControlPlaneMachine(machine);
  if (isLeaving(machine) || isDeleting(cluster) || isDeleting(config))
    return { message: 'The Machine is on its way out, and gets no boot data.' };

  const refusals = refusalsOf(spec, !controlPlane ? 'worker' : isInitialized(cluster) ? 'join' : 'init');
  if (!isVersion(version) || !isAtLeast(version, '1.31'))
    refusals.push(`spec.version of Machine ${machine.metadata.name} must be v1.31.0 or later`);
  if (refusals.length > 0) return { reason: 'InvalidSpec', message: `${listed(refusals)}.` };

  if (!hasInfrastructure(cluster) || !endpointOf(cluster))
    return { message: `Waiting for the infrastructure and the endpoint of Cluster ${name}.` };
  if (data && !isFrom(data, config))
    return { message: `Secret ${data.metadata.name} is in the way of the boot data. Rename this config.`, poll: true };
  const missing = secretsNeeded(spec, name, controlPlane).find((source) => !stored(sources, source));
  return missing && { message: `Waiting for the key ${missing.key} of Secret ${missing.name}.`, poll: true };
}

function stored({ secrets }: Sources, { name, key }: SecretKey): Buffer | undefined {
  const value = secrets.find(({ metadata }) => metadata.name === name)?.data?.[key];
  return value === undefined ? undefined : Buffer.from(value, 'base64');
}

/** The token is written down before it exists, so that no retry can leave a valid one that nobody knows of. */
function completeDiscovery({ config, cluster }: BootstrapView, sources: Sources): RoleStep<'bootstrap'> | undefined {
  const { file, bootstrapToken: given = {} } = config.spec?.joinConfiguration?.discovery ?? {};
  const trusts = given.caCertHashes?.length || given.unsafeSkipCAVerification;
  if (file || (given.token && given.apiServerEndpoint && trusts)) return undefined;
  const ca = String(stored(sources, { name: secretName(cluster.metadata.name, 'ca'), key: 'tls.crt' }));
  const bootstrapToken = {
    token: given.token || sources.freshToken,
    apiServerEndpoint: given.apiServerEndpoint || endpointOf(cluster),
    caCertHashes: trusts ? undefined : publicKeyPins(ca),
  };
  const patch = {
    metadata: given.token ? {} : { annotations: { [Annotation.joinToken]: 'issued' } },
    spec: { joinConfiguration: { discovery: { bootstrapToken } } },
  };
  const summary = 'Record how to find and trust the cluster';
  return step('ChooseToken', summary, edit(KubeadmConfigs, config, patch));
}

function publish(view: BootstrapView, sources: Sources, verb: 'init' | 'join', kubeadmConfiguration: string): Pending {
  const { config, machine, cluster, data: stale } = view;
  const { namespace, name } = config.metadata;
  const clusterName = cluster.metadata.name;
  const value = cloudConfig({
    spec: (config.spec ?? {}) as HostSpec,
    clusterName,
    controlPlane: isControlPlaneMachine(machine),
    verb,
    kubeadmConfiguration,
    read: (source) => stored(sources, source) ?? Buffer.alloc(0),
  });
  const labels = { [Label.clusterName]: clusterName };
  const object: Secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name, labels, ownerReferences: [asController(config)] },
    type: CLUSTER_SECRET_TYPE,
    data: secretData({ value, format: 'cloud-config' }),
  };
  const { lock } = sources;
  return {
    message: 'Publishing the boot data.',
    step: step(
      'PublishData',
      `Publish boot data that runs kubeadm ${verb}`,
      verb === 'join' && lock && holderOf(lock) ? remove(ConfigMaps, lock) : undefined,
      stale && remove(Secrets, stale),
      { verb: 'create', resource: Secrets, object },
    ),
  };
}
