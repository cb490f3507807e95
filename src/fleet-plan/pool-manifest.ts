// What `kubectl apply` and the webhooks would make of a MachineDeployment's manifest.
import { Label } from '../api/names.js';
import { MachineDeployment, MachineDeployments } from '../api/pool.js';
import { groupOf } from '../api/resource.js';
import { UNKNOWN } from '../control-plane/check/control-plane.js';
import { about } from '../control-plane/check/objects.js';
import { fromIssue } from '../control-plane/check/types.js';
import { DURATION, GROUP, type Move, move } from '../control-plane/distros/conversion.js';
import { reapplied } from '../control-plane/forecast/apply.js';
import { merged } from '../control-plane/forecast/edits.js';
import { error, type Remark, takeAt, unknownKeys, valueAt } from '../control-plane/model/fields.js';
import { canonical, type FieldChange } from '../objects/compare.js';
import { withPrefix } from '../objects/versions.js';
import { isOnDelete, poolLabels, selectorOf } from '../standalone/pool/spec.js';
import { changesBetween } from './changes.js';
import { type Named, objectFrom } from './files.js';
import { refuse } from './item.js';

const V1BETA1 = `${groupOf(MachineDeployments)}/v1beta1`;
const MACHINE = 'spec.template.spec';
const REFERENCES = [`${MACHINE}.infrastructureRef`, `${MACHINE}.bootstrap.configRef`];
const SHOWN = /^spec\.(replicas|paused|template\.spec\.(version|(infrastructureRef|bootstrap\.configRef)\.name))$/;

const MOVES: Move[] = [
  ...REFERENCES.map((path): Move => [`${path}.apiVersion`, `${path}.apiGroup`, GROUP]),
  ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map(
    (name): Move => [`${MACHINE}.${name}`, `${MACHINE}.deletion.${name}Seconds`, DURATION],
  ),
  ['spec.minReadySeconds', `${MACHINE}.minReadySeconds`],
  ['spec.machineNamingStrategy', 'spec.machineNaming'],
  ['spec.rolloutAfter', 'spec.rollout.after'],
  ['spec.strategy.rollingUpdate.deletePolicy', 'spec.deletion.order'],
  ['spec.strategy.remediation', 'spec.remediation'],
  ['spec.strategy', 'spec.rollout.strategy'],
];
const DROPPED = [
  'spec.progressDeadlineSeconds',
  'spec.revisionHistoryLimit',
  ...REFERENCES.flatMap((path) => ['namespace', 'uid', 'resourceVersion', 'fieldPath'].map((key) => `${path}.${key}`)),
];

export function appliedPool(manifest: Named, stored: MachineDeployment | undefined): MachineDeployment {
  const { apiVersion } = MachineDeployments;
  if (![apiVersion, V1BETA1].includes(manifest.apiVersion))
    refuse(about(manifest, [error('apiVersion', `expected ${apiVersion} or ${V1BETA1}`)]));
  const { pool: wanted, remarks } = inCurrentVersion(objectFrom(manifest));
  const applied = stored ? reapplied(stored, wanted, (last) => inCurrentVersion(last).pool) : wanted;
  const type = valueAt(applied, 'spec.rollout.strategy.type') ?? 'RollingUpdate';
  const pool = merged({ spec: { selector: {}, rollout: { strategy: { type } } } }, applied) as MachineDeployment;

  const { spec } = MachineDeployment.shape;
  // A later Cluster API may know more fields.
  const known = unknownKeys(spec, stored?.spec, 'spec');
  const unknown = unknownKeys(spec, pool.spec, 'spec').filter((field) => !known.includes(field));
  const issues = MachineDeployment.omit({ status: true }).safeParse(pool, {
    error: ({ input }) => (input === undefined ? 'is missing' : undefined),
    reportInput: true,
  }).error?.issues;
  refuse(
    about(manifest, [...remarks, ...unknown.map((field) => error(field, UNKNOWN)), ...(issues ?? []).map(fromIssue)]),
  );
  return pool;
}

export function poolChanges(before: MachineDeployment, after: MachineDeployment): FieldChange[] {
  return changesBetween(meaningOf(before), meaningOf(after), SHOWN);
}

function inCurrentVersion(written: object): { pool: object; remarks: Remark[] } {
  if (valueAt(written, 'apiVersion') !== V1BETA1) return { pool: written, remarks: [] };
  const pool = { ...structuredClone(written), apiVersion: MachineDeployments.apiVersion };
  for (const path of DROPPED) takeAt(pool, path);
  return { pool, remarks: MOVES.flatMap((entry) => move(pool, entry)) };
}

/** With what the webhooks fill in, which is no change. */
function meaningOf(pool: MachineDeployment): MachineDeployment {
  const { clusterName, paused = false, template } = pool.spec;
  const rollingUpdate = isOnDelete(pool) ? undefined : { maxSurge: 1, maxUnavailable: 0 };
  const defaults = { spec: { rollout: { strategy: { type: 'RollingUpdate', rollingUpdate } } } };
  return merged(merged(defaults, canonical(pool)), {
    metadata: { labels: { [Label.clusterName]: clusterName } },
    spec: {
      paused,
      selector: selectorOf(pool),
      template: {
        metadata: { labels: poolLabels(pool) },
        spec: { version: template.spec.version && withPrefix(template.spec.version) },
      },
    },
  }) as MachineDeployment;
}
