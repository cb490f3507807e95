import { durationMs } from '../../api/duration.js';
import { groupOf } from '../../api/resource.js';
import { isRecord } from '../../plan/compare.js';
import type { Conversion } from '../distro.js';
import { error, isWithin, type Remark, setAt, takeAt, valueAt, warning } from '../fields.js';

const CLUSTER = 'spec.kubeadmConfigSpec.clusterConfiguration';
const INIT = 'spec.kubeadmConfigSpec.initConfiguration';
const JOIN = 'spec.kubeadmConfigSpec.joinConfiguration';
const REFERENCE = 'spec.machineTemplate.infrastructureRef';

/** How a value is spelt in v1beta1. `convert` gives nothing for any other spelling. */
interface Form {
  expected: string;
  convert(value: unknown): unknown;
}
type Move = [from: string, to: string, form?: Form];

const DURATION: Form = {
  expected: 'a duration such as 10m or 1h30m',
  convert(value) {
    const ms = typeof value === 'string' ? durationMs(value) : undefined;
    return ms === undefined ? undefined : Math.trunc(ms / 1000);
  },
};
const ARGS: Form = {
  expected: 'a map of names to strings, as v1beta1 has it',
  convert: (map) =>
    isRecord(map) && Object.values(map).every((value) => typeof value === 'string')
      ? Object.entries(map).map(([name, value]) => ({ name, value }))
      : undefined,
};
const GROUP: Form = {
  expected: 'a group and a version',
  convert: (apiVersion) => (typeof apiVersion === 'string' && groupOf({ apiVersion })) || undefined,
};

/** In order: a field moves before its parent does. */
const MOVES: Move[] = [
  [`${REFERENCE}.apiVersion`, `${REFERENCE}.apiGroup`, GROUP],
  ...['infrastructureRef', 'readinessGates', 'taints'].map(
    (name): Move => [`spec.machineTemplate.${name}`, `spec.machineTemplate.spec.${name}`],
  ),
  ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map(
    (name): Move => [`spec.machineTemplate.${name}`, `spec.machineTemplate.spec.deletion.${name}Seconds`, DURATION],
  ),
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

/** Where v1beta2 put what moved. A v1beta1 object has none of them. */
const LATER = [
  ...['spec.machineTemplate.spec', 'spec.rollout', 'spec.remediation', 'spec.machineNaming'],
  ...[`${INIT}.timeouts`, `${JOIN}.timeouts`],
  ...MOVES.flatMap(([from, to]) => (from !== to && parentOf(from) === parentOf(to) ? [to] : [])),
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
  ...['uid', 'resourceVersion', 'fieldPath'].map((name) => `${REFERENCE}.${name}`),
];

function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf('.'));
}

/** Reshapes a v1beta1 control plane, in place, to what the API server would serve as v1beta2. */
export function fromV1beta1(plane: object): Conversion {
  const later = (path: string): Remark => error(path, 'is a field of v1beta2, and this object is v1beta1');
  const remarks = [
    ...LATER.filter((path) => takeAt(plane, path) !== undefined).map(later),
    ...DROPPED.filter(([path]) => takeAt(plane, path) !== undefined).map(([path, why]) =>
      warning(path, `has no effect, since v1beta2 drops it: ${why}`),
    ),
  ];
  for (const path of REDUNDANT) takeAt(plane, path);
  const [theirs, ours] = [takeAt(plane, `${REFERENCE}.namespace`), valueAt(plane, 'metadata.namespace')];
  if (theirs && ours && theirs !== ours)
    remarks.push(error(`${REFERENCE}.namespace`, "must be the control plane's own namespace"));

  remarks.push(...MOVES.flatMap((entry) => move(plane, entry)));
  const tokens = valueAt(plane, `${INIT}.bootstrapTokens`);
  for (const [index, token] of (Array.isArray(tokens) ? tokens : []).entries()) {
    const within = `${INIT}.bootstrapTokens[${index}].`;
    if (takeAt(token, 'ttlSeconds') !== undefined) remarks.push(later(`${within}ttlSeconds`));
    remarks.push(...move(token, ['ttl', 'ttlSeconds', DURATION], within));
  }
  const health = 'timeouts.controlPlaneComponentHealthCheckSeconds';
  const seconds = valueAt(plane, `${INIT}.${health}`);
  if (seconds !== undefined) setAt(plane, `${JOIN}.${health}`, seconds);
  return { remarks, asWritten };
}

function move(object: unknown, [from, to, form]: Move, within = ''): Remark[] {
  const value = takeAt(object, from);
  if (value === undefined) return [];
  const converted = form ? form.convert(value) : value;
  if (converted === undefined) return [error(`${within}${from}`, `expected ${form?.expected}`)];
  setAt(object, to, converted);
  return [];
}

function asWritten(field: string): string {
  if (field === 'spec.machineTemplate.spec') return REFERENCE;
  return MOVES.reduceRight((path, [from, to]) => (isWithin(path, to) ? from + path.slice(to.length) : path), field);
}
