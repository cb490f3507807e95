import { specOf } from '../model/allowed-spec.js';
import type { Situation } from '../model/model.js';

/** The fields of kubeadm-config that neither the spec nor any Machine accounts for, and that the next rollout takes away. */
export function droppedByRollout(s: Situation): string[] {
  if (!s.workload.known) return [];
  const objects = s.workload.value;
  const explained = (field: string): boolean =>
    s.outdated.some((replica) => !specOf(s, replica).blueprint.overwrites?.(objects).includes(field));
  return s.blueprint.overwrites?.(objects).filter((field) => !explained(field)) ?? [];
}
