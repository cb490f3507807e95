import { isDeepStrictEqual } from 'node:util';
import { durationMs } from '../../../api/duration.js';
import { Time } from '../../../api/meta.js';
import { isRecord } from '../../../objects/compare.js';
import { error, needsQuotes, setAt, takeAt, valueAt } from '../../model/fields.js';
import type { Conversion, ConversionContext } from '../../model/model.js';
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
import { COMPONENTS, resourceFieldsOf } from './defaults.js';

const CLUSTER = 'spec.kubeadmConfigSpec.clusterConfiguration';
const INIT = 'spec.kubeadmConfigSpec.initConfiguration';
const JOIN = 'spec.kubeadmConfigSpec.joinConfiguration';

const MACHINE_TAINTS = 'spec.machineTemplate.spec.taints';
const RETRY_PERIOD = 'spec.remediation.retryPeriodSeconds';

const bytewise = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

const ARGS: Form = {
  expected: 'a map, as v1beta1 has it. Write each flag as FLAG: "VALUE"',
  faults: (map, field) =>
    Object.entries(isRecord(map) ? map : {})
      .filter(([, value]) => typeof value !== 'string')
      .map(([name, value]) => error(`${field}.${name}`, needsQuotes(value))),
  // The order counts: a list in another one is a change, and replaces every Machine.
  convert: (map) =>
    isRecord(map) && Object.values(map).every((value) => typeof value === 'string')
      ? Object.keys(map)
          .sort(bytewise)
          .map((name) => ({ name, value: map[name] }))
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
    ...COMPONENTS.map((part) => `${CLUSTER}.${part}.extraArgs`),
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

const NEVER_ZERO = [
  `${CLUSTER}.certificateValidityPeriodDays`,
  `${CLUSTER}.caCertificateValidityPeriodDays`,
  `${INIT}.localAPIEndpoint.bindPort`,
  `${JOIN}.controlPlane.localAPIEndpoint.bindPort`,
  'spec.rollout.before.certificatesExpiryDays',
];
const ZERO_IF_STORED = [
  `${JOIN}.discovery.bootstrapToken.unsafeSkipCAVerification`,
  `${JOIN}.discovery.file.kubeConfig.cluster.insecureSkipTLSVerify`,
  `${JOIN}.discovery.file.kubeConfig.user.exec.provideClusterInfo`,
  'spec.kubeadmConfigSpec.ignition.containerLinuxConfig.strict',
  RETRY_PERIOD,
];
const FLAGS_OF_ITEMS = [
  ...['apiServer', 'controllerManager', 'scheduler'].map(
    (part) => [`${CLUSTER}.${part}.extraVolumes`, 'hostPath', 'readOnly'] as const,
  ),
  ['spec.kubeadmConfigSpec.files', 'path', 'append'] as const,
];

/** Reshapes a v1beta1 control plane, in place, to what the API server would serve as v1beta2. */
export function fromV1beta1(plane: object, { stored }: ConversionContext = {}): Conversion {
  const retryPeriod = valueAt(plane, 'spec.remediationStrategy.retryPeriod');
  const conversion = convert(plane, { moves: MOVES, later: LATER, dropped: DROPPED, redundant: REDUNDANT });
  const { remarks } = conversion;
  const tokens = valueAt(plane, `${INIT}.bootstrapTokens`);
  for (const [index, token] of (Array.isArray(tokens) ? tokens : []).entries()) {
    const within = `${INIT}.bootstrapTokens[${index}].`;
    if (takeAt(token, 'ttlSeconds') !== undefined) remarks.push(tooEarly(`${within}ttlSeconds`, 'ttl'));
    remarks.push(...move(token, ['ttl', 'ttlSeconds', DURATION], within));
  }
  settleTimeouts(plane, stored);
  dropZeroes(plane, stored);
  // Under a second is not Go's zero, though it is cut to no seconds.
  if (durationMs(String(retryPeriod)) && valueAt(plane, RETRY_PERIOD) === undefined) setAt(plane, RETRY_PERIOD, 0);
  respell(plane);
  return conversion;
}

/** Upstream keeps the stored timeouts, most of which v1beta1 cannot say, and puts the manifest's two over them. */
function settleTimeouts(plane: object, stored: object | undefined): void {
  const health = 'controlPlaneComponentHealthCheckSeconds';
  const [init, join] = [INIT, JOIN].map((section) => valueAt(plane, `${section}.timeouts`));
  for (const [section, own] of Object.entries({ [INIT]: init, [JOIN]: join })) {
    const kept = valueAt(stored, `${section}.timeouts`);
    if (isRecord(kept)) setAt(plane, `${section}.timeouts`, { ...kept, ...(isRecord(own) && own) });
  }
  if (init) setAt(plane, `${JOIN}.timeouts.${health}`, valueAt(init, health));
  else if (join) takeAt(plane, `${JOIN}.timeouts.${health}`);
}

/** To upstream's v1beta1 types these zeroes are absent, so one survives only where the stored object has it too. */
function dropZeroes(plane: object, stored: object | undefined): void {
  const drop = (object: unknown, path: string, before?: unknown): void => {
    const value = valueAt(object, path);
    if (value !== undefined && value !== false && value !== 0) return;
    const kept = valueAt(before, path);
    if (kept === false || kept === 0) setAt(object, path, kept);
    else takeAt(object, path);
  };
  for (const path of NEVER_ZERO) drop(plane, path);
  for (const path of ZERO_IF_STORED)
    if (isRecord(valueAt(plane, path.slice(0, path.lastIndexOf('.'))))) drop(plane, path, stored);
  for (const [list, key, flag] of FLAGS_OF_ITEMS) {
    const [items, before] = [byKey(plane, list, key), byKey(stored, list, key)];
    for (const item of itemsAt(plane, list)) {
      // Upstream looks an item up by its path, and so gives two mounts of one host path the first one's flag.
      const first = items.get(item[key]);
      if (first !== item && typeof (item[flag] ?? false) === 'boolean') item[flag] = first?.[flag];
      drop(item, flag, before.get(item[key]));
    }
  }
}

/** Go's types write these in one way only. */
function respell(plane: object): void {
  const inUtc = (object: unknown, path: string): void => {
    const time = Time.safeParse(valueAt(object, path)).data;
    if (time) setAt(object, path, new Date(time).toISOString().replace(/\.\d+Z$/, 'Z'));
  };
  inUtc(plane, 'spec.rollout.after');
  for (const token of itemsAt(plane, `${INIT}.bootstrapTokens`)) inUtc(token, 'expires');
  for (const section of [INIT, JOIN])
    for (const taint of itemsAt(plane, `${section}.nodeRegistration.taints`)) inUtc(taint, 'timeAdded');
  for (const field of resourceFieldsOf(plane).values()) field.divisor = String(field.divisor ?? 0);
  if (isDeepStrictEqual(valueAt(plane, MACHINE_TAINTS), [])) takeAt(plane, MACHINE_TAINTS);
}

function itemsAt(object: unknown, path: string): Record<string, unknown>[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

function byKey(object: unknown, path: string, key: string): Map<unknown, Record<string, unknown>> {
  const lastFirst = itemsAt(object, path).reverse();
  return new Map(lastFirst.map((item) => [item[key], item]));
}
