import type { ControlPlaneStatus } from '../../api/control-plane.js';
import { KubeadmConfigTemplates } from '../../api/kubeadm-config.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { hasHold } from '../../objects/hold.js';
import { refusalsOf } from '../../objects/host-spec.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import { byVersion, isAtLeast, isVersion, minorOf } from '../../objects/versions.js';
import { outdatedIn } from './sets.js';
import type { PoolState } from './state.js';

const MAX_MINORS_BEHIND = 3;

/** Why no Machine can be made just now. Nothing is then taken away that would need replacing. */
export function obstacleOf(poolState: PoolState): Next | undefined {
  const { pool, cluster, templates, refusals, target } = poolState;
  if (refusals.length > 0) return blocked('InvalidSpec', `${listed(refusals)}.`);
  if (!cluster) return wait('WaitingForCluster', `Cluster ${pool.spec.clusterName} does not exist.`);
  if (isDeleting(cluster)) return wait('WaitingForCluster', `Cluster ${pool.spec.clusterName} is being deleted.`);
  for (const template of [templates.host, templates.config])
    if (template && !template.object) return blocked('TemplateMissing', template.absence + heldBackBy(poolState));
  const unbootable = bootRefusals(poolState);
  if (unbootable.length > 0) return blocked('InvalidSpec', `${listed(unbootable)}.${heldBackBy(poolState)}`);
  if (!target && pool.spec.paused) return wait('RolloutPaused', 'Set spec.paused to false to make the first Machines.');
  return failedCheck(poolState) ?? (target ? undefined : wait('MachineSet', 'Waiting for the MachineSet to be made.'));
}

/** Why the bootstrap role would give a new Machine no boot data. */
function bootRefusals({ pool, target, templates: { config } }: PoolState): string[] {
  if (!config?.object || !isA(KubeadmConfigTemplates, config.object)) return [];
  const { version = '' } = (target ?? pool).spec.template.spec;
  const refusals = refusalsOf(config.object.spec?.template.spec ?? {}, 'worker', 'spec.template.spec');
  const supported = isVersion(version) && isAtLeast(version, '1.31');
  return [
    ...refusals.map((refusal) => `${config.title}: ${refusal}`),
    ...(supported ? [] : ['spec.template.spec.version must be v1.31.0 or later']),
  ];
}

/** A paused or held pool goes by an earlier template, so no edit of the current one helps. */
function heldBackBy({ pool, target, now }: PoolState): string {
  if (!target || outdatedIn(pool, target, now).length === 0) return '';
  const remedy = hasHold(pool) ? 'lift its holds' : 'set spec.paused to false';
  return ` The pool still goes by MachineSet ${target.metadata.name}: ${remedy} to have it use the current template.`;
}

/** Upstream's preflight checks, under its names. */
function failedCheck(poolState: PoolState): Next | undefined {
  const { pool, plane, target, templates } = poolState;
  if (!plane) return undefined;
  if (!plane.object) return wait('ControlPlaneIsStable', plane.absence);
  const { version, bootstrap } = (target ?? pool).spec.template.spec;
  const wanted = String(plane.object.spec?.version);
  if (!isVersion(wanted)) return undefined;
  const status = (plane.object.status ?? {}) as ControlPlaneStatus;
  const running = status.versions?.map((count) => count.version) ?? (status.version ? [status.version] : []);
  const behind = version ? minorOf(wanted) - minorOf(version) : 0;
  const against = `version ${version}, and ${plane.title} has ${wanted}`;

  const failed = [
    running.length === 0 && wait('ControlPlaneIsStable', `Waiting for ${plane.title} to bring up its first Machine.`),
    running.some((one) => byVersion(one, wanted) < 0) &&
      wait('ControlPlaneIsStable', `Waiting for ${plane.title} to finish its upgrade to ${wanted}.`),
    (behind < 0 || behind > MAX_MINORS_BEHIND) &&
      blocked(
        'KubernetesVersionSkew',
        `The pool has ${against}. A kubelet may be up to ${MAX_MINORS_BEHIND} minor versions older, and never newer. Change one of them.${heldBackBy(poolState)}`,
      ),
    behind !== 0 &&
      bootstrap.configRef?.kind === KubeadmConfigTemplates.kind &&
      blocked(
        'KubeadmVersionSkew',
        `The pool has ${against}. kubeadm joins only its own minor version. Change one of them.${heldBackBy(poolState)}`,
      ),
  ];
  const skipped = [pool, templates.config?.object].flatMap(
    (object) =>
      (object && annotationOf(object, Annotation.skipPreflightChecks))?.split(',').map((name) => name.trim()) ?? [],
  );
  return failed.find(
    (check): check is Next => check && !skipped.includes('All') && !skipped.includes(check.code ?? ''),
  );
}
