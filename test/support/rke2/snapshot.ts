import { find, object, set, site } from '../snapshot.js';

export const SERVER_CONFIG = 'controlplane.cluster.x-k8s.io/rke2-server-configuration';

/** `site` as the RKE2 provider would have left it. `made` is the part of the spec that its Machines were made from. */
export function rke2Site({ made = {}, spec = {}, ...options } = {}) {
  const text = JSON.stringify(site(options))
    .replaceAll('Kubeadm', 'RKE2')
    .replaceAll('kcp-cleanup', 'rke2-cleanup')
    .replaceAll('kubeadm.controlplane', 'rke2.controlplane')
    .replaceAll('APIServerPodHealthy', 'AgentHealthy')
    .replaceAll('"site-proxy"', '"site-cca"')
    .replaceAll('"site-sa"', '"site-peer-etcd"')
    .replaceAll('"v1.33.4"', '"v1.33.4+rke2r1"');
  const snapshot = JSON.parse(text);
  const { serverConfig = {}, manifestsConfigMapReference: _, ...config } = made;
  for (const one of snapshot.management) {
    if (one.kind === 'RKE2Config') one.spec = structuredClone(config);
    if (one.kind === 'Machine') one.metadata.annotations[SERVER_CONFIG] ??= JSON.stringify(serverConfig);
  }
  for (const member of snapshot.workload?.etcd?.members ?? []) member.name &&= `${member.name}-0a1b2c3d`;
  if (snapshot.workload)
    snapshot.workload.objects = snapshot.workload.objects.filter(({ kind }) => kind !== 'ConfigMap');

  const plane = find(snapshot, 'RKE2ControlPlane');
  plane.spec = { ...plane.spec, kubeadmConfigSpec: undefined, ...JSON.parse(JSON.stringify(made)) };
  for (const [path, value] of Object.entries(spec)) set(plane.spec, path, value);
  return JSON.parse(JSON.stringify(snapshot));
}

export function worker(name, metadata, status = {}) {
  const spec = { clusterName: 'site', bootstrap: {}, infrastructureRef: { apiGroup: 'a', kind: 'Host', name } };
  return object('cluster.x-k8s.io/v1beta2', 'Machine', name, { metadata, spec, status });
}
