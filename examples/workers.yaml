# Two workers for the cluster in cluster.yaml. `kubectl scale md demo-workers --replicas=3` adds one.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: demo-workers
spec:
  clusterName: demo
  replicas: 2
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: demo-workers
  template:
    metadata:
      labels:
        cluster.x-k8s.io/deployment-name: demo-workers
    spec:
      clusterName: demo
      # kubeadm joins only its own minor version, so change this together with the control plane's.
      version: v1.33.4
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: demo-workers
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo-workers
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: demo-workers
spec:
  template:
    spec:
      joinConfiguration:
        # The preflight checks look for a container runtime, which a local machine lacks.
        skipPhases: [preflight]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: demo-workers
spec:
  template:
    spec: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-workers
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: demo-workers
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 600 }
      - { type: Ready, status: "False", timeoutSeconds: 600 }
