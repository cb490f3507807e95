import { API_PORT, HUB_ADDRESS, podNetworkOf } from '../../network.js';
import { type Identity, PAUSE_IMAGE } from '../seed.js';

export const KUBELET_DROP_INS = '/etc/kubernetes/kubelet.conf.d';

// A machine can write to no cgroup, and cannot lower an OOM score. The kernel's few keyrings for one user would be
// shared by every container of every machine.
const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${PAUSE_IMAGE}"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  stats_collect_period = 600
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { NoNewKeyring = true }
`;

/** By path, the files that a machine image with containerd and a CNI would bring. */
export function settingsOf(identity: Identity): Record<string, string> {
  const { address, relayPort, providerId, nodeProviderID = 'Immediate' } = identity;
  const kubelet = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    providerID: nodeProviderID === 'Immediate' ? providerId : undefined,
    featureGates: { KubeletInUserNamespace: true },
    cgroupDriver: 'cgroupfs',
    cgroupsPerQOS: false,
    enforceNodeAllocatable: ['none'],
    makeIPTablesUtilChains: false,
    // The disk, the memory and the swap are the host's, and no image can be pulled again.
    failSwapOn: false,
    evictionHard: { 'nodefs.available': '0%' },
    imageGCHighThresholdPercent: 100,
    localStorageCapacityIsolation: false,
  };
  const ipam = {
    type: 'host-local',
    subnet: podNetworkOf(address),
    routes: [{ dst: '0.0.0.0/0' }],
    dataDir: '/run/cni-ipam',
  };
  return {
    '/etc/containerd/config.toml': CONTAINERD,
    [`${KUBELET_DROP_INS}/10-local-machine.conf`]: JSON.stringify(kubelet),
    '/etc/cni/net.d/10-pods.conflist': JSON.stringify({
      cniVersion: '1.0.0',
      name: 'pods',
      plugins: [{ type: 'pod-network', ipam }],
    }),
    '/etc/cni/endpoint.nft': `table ip endpoint {
  chain output {
    type nat hook output priority -100
    ip daddr 127.0.0.1 tcp dport ${relayPort} dnat to ${HUB_ADDRESS}:${API_PORT}
  }
  chain postrouting {
    type nat hook postrouting priority 100
    ip saddr 127.0.0.0/8 oifname eth0 masquerade
  }
}
`,
    // CoreDNS needs a server to forward to. The hub refuses each query.
    '/etc/resolv.conf': `nameserver ${HUB_ADDRESS}\n`,
    '/etc/os-release': 'ID=linux\nPRETTY_NAME="Quorate local machine"\n',
  };
}
