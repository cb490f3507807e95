apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-shadow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-shadow
rules:
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes, rke2controlplanes]
    verbs: [get, list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines, machinehealthchecks, machinepools]
    verbs: [get, list]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs, rke2configs]
    verbs: [get, list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [quorate.dev]
    resources: [rolloutpolicies, backuppolicies]
    verbs: [list]
  - apiGroups: [quorate.dev]
    resources: [backupstatuses, clusterrestores]
    verbs: [get]
  # An extension may expect to update Machines in place.
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list]
  # An extension selects namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # They hold the credentials with which a workload cluster and its etcd are read.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-shadow
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-shadow }
subjects:
  - { kind: ServiceAccount, name: quorate-shadow }
