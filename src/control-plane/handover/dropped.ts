import { specOf } from '../model/allowed-spec.js';
import type { ControlPlaneState } from '../model/model.js';

/** The fields of kubeadm-config that neither the spec nor any Machine accounts for, and that the next rollout takes away. */
export function droppedByRollout(s: ControlPlaneState): string[] {
  if (!s.workload.known) return [];
  const objects = s.workload.value;
  const explained = (field: string): boolean =>
    s.outdated.some((replica) => !specOf(s, replica).desired.overwrites?.(objects).includes(field));
  return s.desired.overwrites?.(objects).filter((field) => !explained(field)) ?? [];
}
