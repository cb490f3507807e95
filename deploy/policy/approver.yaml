# For whoever reviews and approves waves, or opens their gates. Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-approver
rules:
  - apiGroups: [quorate.dev]
    resources: [rolloutapprovals]
    verbs: [create, get]
  - apiGroups: [quorate.dev]
    resources: [rolloutpolicies, backuppolicies, backupstatuses]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes, rke2controlplanes]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines, machinedeployments]
    verbs: [get, list, watch]
