import { Label } from '../../api/names.js';
import { handedDown, type InheritedMetadata, type InPlaceSpec } from '../../objects/metadata.js';
import { asLabelValue } from '../../objects/naming.js';
import { healthTypes } from '../model/health.js';
import type { ControlPlaneState } from '../model/model.js';

export function inheritedMetadata({ plane, cluster }: ControlPlaneState): InheritedMetadata {
  return handedDown(plane.spec.machineTemplate.metadata, {
    [Label.clusterName]: cluster?.metadata.name ?? '',
    [Label.controlPlane]: '',
    [Label.controlPlaneName]: asLabelValue(plane.metadata.name),
  });
}

export function inheritedSpec(s: ControlPlaneState): InPlaceSpec {
  const { readinessGates = [], deletion, taints } = s.plane.spec.machineTemplate.spec;
  const timeouts = { ...s.distro.deletionDefaults, ...deletion };
  if (!s.distro.gatesReadiness) return { deletion: timeouts };
  const own = healthTypes(s);
  return {
    readinessGates: [
      ...own.map((conditionType) => ({ conditionType })),
      ...readinessGates.filter(({ conditionType }) => !own.includes(conditionType)),
    ],
    deletion: timeouts,
    taints,
  };
}
