import type { LabelSelector } from '../../api/meta.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, selects } from '../../api/objects.js';
import type { MachineDeployment, MachineSet } from '../../api/pool.js';
import { asLabelValue, type Named, nameTemplateFault } from '../../objects/naming.js';
import { isVersion } from '../../objects/versions.js';

// A MachineDeployment's spec with upstream's defaults. There is no webhook to fill them in or to refuse it.

export interface Limits {
  replicas: number;
  /** How many Machines there may be above `replicas` in a rollout. */
  surge: number;
  /** How many have to stay available through it. */
  floor: number;
  repairsAtOnce: number;
}

const LABEL_VALUE = /^([^\W_]([\w.-]{0,61}[^\W_])?)?$/;
const METADATA_KEY = /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[^\W_]([\w.-]{0,61}[^\W_])?$/;
const SHARE = /^\d+%?$/;

export function limitsOf(pool: MachineDeployment, sets: MachineSet[]): Limits {
  const { rollout, remediation } = pool.spec;
  const replicas = pool.spec.replicas ?? defaultReplicas(pool, sets);
  const count = (share: number | string | undefined, round: (exact: number) => number): number | undefined => {
    if (!SHARE.test(String(share))) return undefined;
    return String(share).endsWith('%') ? round((Number.parseInt(String(share), 10) * replicas) / 100) : Number(share);
  };
  const repairsAtOnce = count(remediation?.maxInFlight, Math.ceil) ?? Infinity;
  if (isOnDelete(pool) || replicas === 0) return { replicas, surge: 0, floor: replicas, repairsAtOnce };

  const { maxSurge, maxUnavailable } = rollout?.strategy?.rollingUpdate ?? {};
  const surge = count(maxSurge, Math.ceil) ?? 1;
  // With room neither above nor below, a rollout could never begin.
  const unavailable = Math.max(count(maxUnavailable, Math.floor) ?? 0, surge === 0 ? 1 : 0);
  return { replicas, surge, floor: Math.max(0, replicas - unavailable), repairsAtOnce };
}

export function isOnDelete({ spec }: MachineDeployment): boolean {
  return spec.rollout?.strategy?.type === 'OnDelete';
}

/** Taking `replicas` out of a manifest, to leave it to cluster-autoscaler, must not shrink the pool. */
function defaultReplicas(pool: MachineDeployment, sets: MachineSet[]): number {
  const whole = (text = ''): number[] => (/^\d+$/.test(text) ? [Number(text)] : []);
  const [earlier] = sets.flatMap((set) => whole(annotationOf(set, Annotation.desiredReplicas)));
  const [least] = whole(annotationOf(pool, Annotation.autoscalerMinSize));
  const [most] = whole(annotationOf(pool, Annotation.autoscalerMaxSize));
  if (least === undefined || most === undefined) return earlier ?? 1;
  return Math.max(least, Math.min(most, earlier ?? least));
}

/** The labels that each of the pool's Machines has, whatever its template says. */
export function poolLabels({ metadata, spec }: MachineDeployment): Record<string, string> {
  return { [Label.clusterName]: spec.clusterName, [Label.deploymentName]: asLabelValue(metadata.name) };
}

export function selectorOf(pool: MachineDeployment): LabelSelector {
  const { matchLabels = {}, matchExpressions = [] } = pool.spec.selector;
  const isEmpty = Object.keys(matchLabels).length + matchExpressions.length === 0;
  const implied = isEmpty ? poolLabels(pool) : { [Label.clusterName]: pool.spec.clusterName };
  return { ...pool.spec.selector, matchLabels: { ...matchLabels, ...implied } };
}

export function namingOf({ spec }: Pick<MachineSet, 'spec'>, setName: string): Named {
  const nameTemplate = spec.machineNaming?.template || '{{ .machineSet.name }}-{{ .random }}';
  return {
    desired: { nameTemplate, nameVariables: { '.machineSet.name': setName } },
    cluster: { metadata: { name: spec.clusterName } },
  };
}

/** Each of these stops new Machines and rollouts, but not status, scaling down or deletion. */
export function refusalsOf(pool: MachineDeployment, sets: MachineSet[]): string[] {
  const { clusterName, template, rollout, remediation } = pool.spec;
  const { version, bootstrap, providerID } = template.spec;
  const { labels = {}, annotations = {} } = template.metadata ?? {};
  const { maxSurge = 1, maxUnavailable = 0 } = rollout?.strategy?.rollingUpdate ?? {};
  const shares = {
    'rollout.strategy.rollingUpdate.maxSurge': maxSurge,
    'rollout.strategy.rollingUpdate.maxUnavailable': maxUnavailable,
    'remediation.maxInFlight': remediation?.maxInFlight ?? 1,
  };
  const sample = { ...pool, metadata: { name: '', labels: { ...labels, ...poolLabels(pool) } } };
  const earlierCluster = sets.find(({ spec }) => spec.clusterName !== clusterName)?.spec.clusterName;
  return [
    ...Object.entries(shares).map(
      ([field, share]) => !SHARE.test(String(share)) && `spec.${field} must be a count, or a percentage such as 25%`,
    ),
    !isOnDelete(pool) &&
      [maxSurge, maxUnavailable].every((share) => /^0+%?$/.test(String(share))) &&
      'maxSurge and maxUnavailable cannot both be 0',
    earlierCluster && `spec.clusterName cannot change from ${earlierCluster}`,
    template.spec.clusterName !== clusterName && 'spec.template.spec.clusterName must equal spec.clusterName',
    !selects(selectorOf(pool), sample) && 'spec.selector must match spec.template.metadata.labels',
    Label.controlPlane in labels && `spec.template cannot have the label ${Label.controlPlane}`,
    // The API server checks these only on the objects that they are copied to.
    ...[...Object.keys(labels), ...Object.keys(annotations)].map(
      (key) => !METADATA_KEY.test(key) && `${JSON.stringify(key)} in spec.template.metadata is not a valid key`,
    ),
    ...Object.entries(labels).map(
      ([key, value]) =>
        !LABEL_VALUE.test(value) && `the label ${JSON.stringify(key)} in spec.template.metadata has an invalid value`,
    ),
    // Each new Machine would ask to be replaced.
    ...[Annotation.deleteMachine, Annotation.remediateMachine].map(
      (name) => name in annotations && `spec.template cannot have the annotation ${name}`,
    ),
    version !== undefined && !isVersion(version) && 'spec.template.spec.version must be a version such as v1.34.3',
    providerID !== undefined && 'spec.template.spec.providerID cannot be set',
    !bootstrap.configRef &&
      !bootstrap.dataSecretName &&
      'spec.template.spec.bootstrap needs configRef or dataSecretName',
    ...Object.entries({
      infrastructureRef: template.spec.infrastructureRef,
      'bootstrap.configRef': bootstrap.configRef,
    }).map(
      ([field, reference]) =>
        reference && !/.Template$/.test(reference.kind) && `spec.template.spec.${field} must name a template`,
    ),
    nameTemplateFault(namingOf(pool, 'set')),
  ].filter((refusal) => typeof refusal === 'string');
}
