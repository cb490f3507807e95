# Three control plane machines on this host. To roll them, change `version` to v1.34.3.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: demo-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: LocalCluster
    name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalCluster
metadata:
  name: demo
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: demo-control-plane
spec:
  template:
    spec:
      # As in a cloud, a Node registers first and gets its provider ID afterwards.
      nodeProviderID: Late
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: demo-control-plane
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo-control-plane
  kubeadmConfigSpec:
    clusterConfiguration:
      # RSA keys take each machine seconds to make.
      encryptionAlgorithm: ECDSA-P256
      etcd:
        local:
          # The etcd that local machines run. kubeadm picks its flags by this tag.
          imageTag: 3.4.16-0
    # The preflight checks look for a container runtime, which a local machine lacks.
    initConfiguration:
      skipPhases: [preflight]
    joinConfiguration:
      skipPhases: [preflight]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-control-plane
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane-name: demo-control-plane
  # Ten minutes each, so that a host which is only slow has no Machine replaced.
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 600 }
      - { type: Ready, status: "False", timeoutSeconds: 600 }
