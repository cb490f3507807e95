// Until the first Machine of a change has been allowed, a repair or growth must not bring that change in either.
import type { ControlPlane } from '../../api/control-plane.js';
import type { ContractReference, KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, refersTo } from '../../api/objects.js';
import { argument } from '../../api/text.js';
import type { Next } from '../../objects/step.js';
import { holdsInForce, isOverridden } from '../../rollout-policy/override.js';
import { progressOf } from '../../rollout-policy/turn.js';
import { needsBackup } from './backup.js';
import { hasBegun } from './due-change.js';
import type { ControlPlaneState, Replica, ResolvedSpec } from './model.js';
import { isSeed } from './restore.js';
import { stampOf, templateOf } from './up-to-date.js';
import { workerSkew } from './worker-skew.js';

/** What a new Machine is made from. */
export interface MachineSpec {
  desired: ResolvedSpec;
  templateRef: ContractReference;
  template?: KubeObject;
  stamp: string;
  /** The Machine that it is taken from, if it is not the control plane's current spec. */
  sibling?: Replica;
}

export function presentSpec({ plane, desired, template, stamp }: ControlPlaneState): MachineSpec {
  return { desired, templateRef: plane.spec.machineTemplate.spec.infrastructureRef, template, stamp };
}

/** For a Machine that is not the rollout's own. */
export function allowedSpec(s: ControlPlaneState): MachineSpec {
  if (!changeWaits(s)) return presentSpec(s);
  const made = preferring(
    s.replicas.filter((replica) => replica.config && !isSeed(replica) && (replica.host || !replica.deleting)),
    (replica) => !isGivenUp(s, replica),
  );
  // The first Machine's config lacks a section, so it may match a spec that the others do not.
  const mostTelling = (replicas: Replica[]): Replica[] =>
    preferring(
      preferring(replicas, ({ config }) => !(config && s.distro.isInitConfig?.(config))),
      (replica) => showsTemplate(s, replica),
    );
  const isCurrent = (replica: Replica): boolean =>
    !s.upToDate.get(replica)?.changed.length && !s.unsure.includes(replica);
  if (mostTelling(made).some(isCurrent)) return presentSpec(s);
  const proven = preferring(made, (replica) => !s.joining.includes(replica));
  const sibling = preferring(mostTelling(proven), ({ deleting }) => !deleting).at(-1);
  return sibling ? specOf(s, sibling) : presentSpec(s);
}

export function allowCommand({ plane: { kind, metadata }, stamp }: ControlPlaneState): string {
  return `kubectl annotate --overwrite -n ${argument(metadata.namespace)} ${kind.toLowerCase()} ${argument(metadata.name)} ${Annotation.allowRepair}=${stamp}`;
}

function preferring(replicas: Replica[], test: (replica: Replica) => boolean): Replica[] {
  return replicas.some(test) ? replicas.filter(test) : replicas;
}

/** It was deleted and will never join, so it has brought no change in. */
function isGivenUp({ joining }: ControlPlaneState, replica: Replica): boolean {
  return replica.deleting && !replica.joined && !replica.member && !joining.includes(replica);
}

/** A Machine that does not show it passes for current, whatever the spec's template. */
function showsTemplate({ stamp }: ControlPlaneState, { machine, host }: Replica): boolean {
  return annotationOf(machine, Annotation.stamp) === stamp || Boolean(host && templateOf(host));
}

export function specFor(s: ControlPlaneState, { like }: Next): MachineSpec {
  const sibling = s.replicas.find(({ name }) => name === like);
  return sibling ? specOf(s, sibling) : presentSpec(s);
}

function changeWaits(s: ControlPlaneState): boolean {
  if (annotationOf(s.plane, Annotation.allowRepair) === s.stamp || !s.initialized) return false;
  if (holdsInForce(s).length > 0 || workerSkew(s) || needsBackup(s)) return true;
  const paced = s.policies.length > 0 || s.policiesUnread !== undefined || Boolean(progressOf(s.plane)?.left);
  return paced && !hasBegun(s) && !isOverridden(s);
}

export function specOf(s: ControlPlaneState, sibling: Replica): MachineSpec {
  const plane = planeOf(s, sibling);
  const templateRef = plane.spec.machineTemplate.spec.infrastructureRef;
  const desired = s.distro.resolveSpec(plane);
  return {
    desired,
    templateRef,
    template: s.management.find((object) => refersTo(templateRef, object)),
    // With its sibling's stamp, it is current after a revert whatever a webhook has done to the two.
    stamp:
      sibling.update?.record?.stamp ?? annotationOf(sibling.machine, Annotation.stamp) ?? stampOf({ plane, desired }),
    sibling,
  };
}

export function isMadeFrom(s: ControlPlaneState, replica: Replica, { sibling, stamp }: MachineSpec): boolean {
  if (annotationOf(replica.machine, Annotation.stamp) === stamp) return true;
  const [its, theirs] = [replica, sibling].map((one) => {
    const plane = one ? planeOf(s, one) : s.plane;
    return stampOf({ plane, desired: s.distro.resolveSpec(plane) });
  });
  return its === theirs;
}

/** Once an in-place update has begun, a Machine stands for what it is updated to. */
function planeOf({ plane, distro }: ControlPlaneState, { machine, config, host, update }: Replica): ControlPlane {
  const { version = machine.spec.version, template } = update?.record ?? {};
  const made = config ? distro.asMadeFor(plane, { ...machine, spec: { ...machine.spec, version } }, config) : plane;
  const { machineTemplate } = made.spec;
  const infrastructureRef = template ?? (host && templateOf(host)) ?? machineTemplate.spec.infrastructureRef;
  return {
    ...made,
    spec: {
      ...made.spec,
      machineTemplate: { ...machineTemplate, spec: { ...machineTemplate.spec, infrastructureRef } },
    },
  };
}
