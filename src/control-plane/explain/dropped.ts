/** For the paths that `droppedByRollout` gives. It names every one, since each has to be moved. */
export function droppedWarning(fields: string[] = []): string[] {
  if (fields.length === 0) return [];
  return [
    `Warning: the next rollout drops or overwrites what was edited by hand in kubeadm-config: ${fields.join(', ')}. Move what you need into spec.kubeadmConfigSpec.clusterConfiguration.`,
  ];
}
