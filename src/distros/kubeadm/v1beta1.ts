import { isRecord } from '../../plan/compare.js';
import {
  convert,
  DURATION,
  type Form,
  MACHINE_TEMPLATE_MOVES,
  type Move,
  move,
  REFERENCE_DETAILS,
  tooEarly,
} from '../conversion.js';
import type { Conversion } from '../distro.js';
import { setAt, takeAt, valueAt } from '../fields.js';

const CLUSTER = 'spec.kubeadmConfigSpec.clusterConfiguration';
const INIT = 'spec.kubeadmConfigSpec.initConfiguration';
const JOIN = 'spec.kubeadmConfigSpec.joinConfiguration';

const ARGS: Form = {
  expected: 'a map of names to strings, as v1beta1 has it',
  convert: (map) =>
    isRecord(map) && Object.values(map).every((value) => typeof value === 'string')
      ? Object.entries(map).map(([name, value]) => ({ name, value }))
      : undefined,
};

const MOVES: Move[] = [
  ...MACHINE_TEMPLATE_MOVES,
  ['spec.rolloutStrategy', 'spec.rollout.strategy'],
  ['spec.rolloutAfter', 'spec.rollout.after'],
  ['spec.rolloutBefore', 'spec.rollout.before'],
  ...['retryPeriod', 'minHealthyPeriod'].map(
    (name): Move => [`spec.remediationStrategy.${name}`, `spec.remediationStrategy.${name}Seconds`, DURATION],
  ),
  ['spec.remediationStrategy', 'spec.remediation'],
  ['spec.machineNamingStrategy', 'spec.machineNaming'],
  ...[
    ...['apiServer', 'controllerManager', 'scheduler', 'etcd.local'].map((part) => `${CLUSTER}.${part}.extraArgs`),
    ...[INIT, JOIN].map((section) => `${section}.nodeRegistration.kubeletExtraArgs`),
  ].map((path): Move => [path, path, ARGS]),
  [`${CLUSTER}.apiServer.timeoutForControlPlane`, `${INIT}.timeouts.controlPlaneComponentHealthCheckSeconds`, DURATION],
  [`${JOIN}.discovery.timeout`, `${JOIN}.timeouts.tlsBootstrapSeconds`, DURATION],
];

const LATER = [
  ...['spec.machineTemplate.spec', 'spec.rollout', 'spec.remediation', 'spec.machineNaming'],
  ...[`${INIT}.timeouts`, `${JOIN}.timeouts`],
];

const DROPPED: [path: string, why: string][] = [
  [`${CLUSTER}.networking`, "the Cluster's spec.clusterNetwork is used"],
  [`${CLUSTER}.kubernetesVersion`, "the control plane's version is used"],
  [`${CLUSTER}.clusterName`, "the Cluster's name is used"],
  ['spec.kubeadmConfigSpec.useExperimentalRetryJoin', 'kubeadm retries by itself'],
];

/** These only say what their parent is, which v1beta2 knows without them. */
const REDUNDANT = [
  ...[CLUSTER, INIT, JOIN].flatMap((section) => [`${section}.apiVersion`, `${section}.kind`]),
  ...REFERENCE_DETAILS,
];

/** Reshapes a v1beta1 control plane, in place, to what the API server would serve as v1beta2. */
export function fromV1beta1(plane: object): Conversion {
  const { remarks, asWritten } = convert(plane, { moves: MOVES, later: LATER, dropped: DROPPED, redundant: REDUNDANT });
  const tokens = valueAt(plane, `${INIT}.bootstrapTokens`);
  for (const [index, token] of (Array.isArray(tokens) ? tokens : []).entries()) {
    const within = `${INIT}.bootstrapTokens[${index}].`;
    if (takeAt(token, 'ttlSeconds') !== undefined) remarks.push(tooEarly(`${within}ttlSeconds`));
    remarks.push(...move(token, ['ttl', 'ttlSeconds', DURATION], within));
  }
  const health = 'timeouts.controlPlaneComponentHealthCheckSeconds';
  const seconds = valueAt(plane, `${INIT}.${health}`);
  if (seconds !== undefined) setAt(plane, `${JOIN}.${health}`, seconds);
  return { remarks, asWritten };
}
