// The kinds of the group quorate.dev: what their CRDs refuse, and what their controllers would.
import { z } from 'zod';
import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import type { KubeObject, Metadata } from '../../api/meta.js';
import { groupOf, isA, type Resource } from '../../api/resource.js';
import { ClusterRestores } from '../../api/restore.js';
import { RolloutApprovals } from '../../api/rollout-approval.js';
import { RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import { SNAPSHOT } from '../../api/snapshot.js';
import { count } from '../../documents/limits.js';
import { faultOf } from '../../rollout-policy/rules.js';
import { error, type Remark, unknownKeys, valueAt, warning } from '../model/fields.js';
import { MAX_VALUES, UNKNOWN, valuesIn } from './control-plane.js';
import { keyFaults, labelFaults, nameFaults, selectorFaults } from './labels.js';
import { type Manifest, textAt } from './objects.js';
import { fromIssue, SOPS, unfilled } from './types.js';

const RESOURCES: Resource[] = [RolloutPolicies, RolloutApprovals, BackupPolicies, BackupStatuses, ClusterRestores];
const GROUP = groupOf(RolloutPolicies);
/** The API server knows these too, though Quorate reads none. */
const OTHER_KEYS = new Map([['metadata', ['generateName', 'managedFields', 'selfLink', 'deletionGracePeriodSeconds']]]);

/** What a pattern asks for, by the end of the field's path. */
const FORMS: [field: RegExp, form: string][] = [
  [/\.(soak|progressDeadline|landingTime)$/, 'a duration in whole h, m and s, such as 48h or 1h30m'],
  [/\.every$/, 'a period in whole h and m, such as 24h or 30m'],
  [/\.(start|end)$/, 'a time of day from 00:00 to 23:59, with two digits for the hour'],
  [/\.(waves\[\d+\]\.(name|gate)|gates\[\d+\])$/, 'a name of up to 63 small letters, digits and hyphens'],
  [/\.bucket$/, "a bucket's name, of 3 to 63 small letters, digits, dots and hyphens"],
  [/\.prefix$/, 'a path such as site/edge, with no slash at its start'],
  [/\.at$/, 'a time such as 2026-12-01T12:00:00Z'],
  [/(\.name|Name|\.policy|\.destroyMachines\[\d+\])$/, "an object's name, in small letters, digits, dots and hyphens"],
];

/** Other projects have a BackupPolicy too, so the kind alone claims nothing. A typo in our group hides nothing. */
export function isOwnKind({ apiVersion, kind }: Manifest): boolean {
  const isOurs = RESOURCES.some((resource) => resource.kind === kind);
  return groupOf({ apiVersion }) === GROUP || (isOurs && /quorate|^[^/]*$/i.test(apiVersion));
}

/** The object that the API server would store, unless a value is missing or of the wrong form. */
export function objectOf<T extends KubeObject>(resource: Resource<T>, manifest: Manifest): T | undefined {
  const isOfKind = manifest.kind === resource.kind && manifest.apiVersion === resource.apiVersion;
  return isOfKind ? resource.schema.safeParse(asCreated(manifest)).data : undefined;
}

export function checkOwnKind(manifest: Manifest): Remark[] {
  const { apiVersion, kind, body } = manifest;
  if (kind === SNAPSHOT.kind) return [error('kind', 'a Snapshot is not applied. Read it with quorate plan --snapshot')];
  const resource = RESOURCES.find((one) => one.kind === kind);
  if (!resource)
    return [error('kind', `${GROUP} has no such kind, only ${RESOURCES.map((one) => one.kind).join(', ')}`)];
  if (apiVersion !== resource.apiVersion) return [error('apiVersion', `expected ${resource.apiVersion}`)];
  if (valuesIn(body) > MAX_VALUES)
    return [error(undefined, `holds more than the limit of ${count(MAX_VALUES)} values`)];
  if (body.sops) return [error(undefined, SOPS)];

  const created = asCreated(manifest);
  const { data, error: refusal } = resource.schema.safeParse(created, {
    error: ({ input }) => (input === undefined ? 'is missing' : undefined),
    reportInput: true,
  });
  return [
    ...unknownKeys(resource.schema, body, '', OTHER_KEYS).map((path) => error(path.slice(1), UNKNOWN)),
    ...(refusal?.issues ?? []).map(described),
    ...(data ? [...metadataFaults(resource, data.metadata), ...specFaults(data)] : []),
  ];
}

/** The API server drops a status, and adds five characters to a `generateName`. */
function asCreated({ body: { status: _, ...body } }: Manifest): object {
  const prefix = textAt(body, 'metadata.generateName');
  const isUnnamed = prefix && valueAt(body, 'metadata.name') === undefined;
  return isUnnamed ? { ...body, metadata: { ...(body.metadata as object), name: `${prefix}bcdfg` } } : body;
}

function described(issue: z.core.$ZodIssue): Remark {
  const field = z.core.toDotPath(issue.path);
  const isMisspelt =
    issue.code === 'invalid_format' || (issue.code === 'invalid_type' && typeof issue.input === 'number');
  const form = isMisspelt ? FORMS.find(([path]) => path.test(field))?.[1] : undefined;
  const remark = fromIssue(issue);
  // A name such as 1 needs only its quotes.
  const message = form && !(issue.code === 'invalid_type' && /name/.test(form)) ? `must be ${form}` : remark.message;
  return { ...remark, message: unfilled(issue.input) ?? message };
}

function metadataFaults({ kind, namespaced }: Resource, { name, namespace, labels, annotations }: Metadata): Remark[] {
  const isNamespace = !namespace || /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace);
  return [
    ...nameFaults(name, 'metadata.name'),
    ...(namespaced && !isNamespace ? [error('metadata.namespace', 'is not the name of a namespace')] : []),
    ...(!namespaced && namespace
      ? [warning('metadata.namespace', `has no effect: a ${kind} is for every namespace`)]
      : []),
    ...labelFaults(labels, 'metadata.labels'),
    ...Object.keys(annotations ?? {}).flatMap((key) => keyFaults(key.toLowerCase(), 'metadata.annotations')),
  ];
}

function specFaults(object: KubeObject): Remark[] {
  if (isA(RolloutPolicies, object)) return policyFaults(object);
  if (isA(BackupPolicies, object)) return selectorFaults(object.spec.selector, 'spec.selector');
  const hasNoOneSource = isA(ClusterRestores, object) && (object.spec.backup === undefined) === !object.spec.upload;
  return hasNoOneSource ? [error('spec', 'needs either a backup or an upload')] : [];
}

function policyFaults(policy: RolloutPolicy): Remark[] {
  const { spec } = policy;
  const { windows = [], waves = [], maxConcurrentPerLabel = {} } = spec;
  // The controller names only its first fault, and no field, so it is asked about one part at a time.
  const faultIn = (part: RolloutPolicy['spec'], field: string): Remark[] => {
    const fault = faultOf({ ...policy, spec: part });
    return fault ? [error(field, fault)] : [];
  };
  const needsSelector = 'needs a selector or a clusterSelector. For every control plane, write selector: {}';
  return [
    ...((spec.selector ?? spec.clusterSelector) ? [] : [error('spec', needsSelector)]),
    ...[spec, ...waves].flatMap((part, index) =>
      (['selector', 'clusterSelector'] as const).flatMap((key) =>
        selectorFaults(part[key], index === 0 ? `spec.${key}` : `spec.waves[${index - 1}].${key}`),
      ),
    ),
    ...Object.keys(maxConcurrentPerLabel).flatMap((key) => keyFaults(key, 'spec.maxConcurrentPerLabel')),
    ...windows.flatMap((window, index) => faultIn({ windows: [window] }, `spec.windows[${index}].timeZone`)),
    ...faultIn({ waves }, 'spec.waves'),
  ];
}
