# What `quorate run` needs in each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate
rules:
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes, rke2controlplanes]
    verbs: [get, list, watch, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes/status, rke2controlplanes/status]
    verbs: [patch]
  # Where OwnerReferencesPermissionEnforcement is on, naming a control plane as an owner takes this.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes/finalizers, rke2controlplanes/finalizers]
    verbs: [update]
  # Core ignores the events of a paused control plane, so Quorate wakes it with an annotation on the Cluster.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinehealthchecks]
    verbs: [list, watch]
  # Only to set spec.rollout.after, where a person who changes the CAs has asked for that.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [list, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [list]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs, rke2configs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
  # Quorate deletes only its own deletion guards. The same admission plugin asks for `delete` from whoever changes an object's owners.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # Turns go in a policy's status. Approvals and the audit trail go in its annotations.
  - apiGroups: [quorate.dev]
    resources: [rolloutpolicies, rolloutpolicies/status]
    verbs: [patch]
  - apiGroups: [quorate.dev]
    resources: [rolloutapprovals]
    verbs: [list, watch, delete]
  - apiGroups: [quorate.dev]
    resources: [backuppolicies]
    verbs: [list, watch]
  - apiGroups: [quorate.dev]
    resources: [backupstatuses]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [quorate.dev]
    resources: [backuppolicies/status, backupstatuses/status, clusterrestores/status]
    verbs: [patch]
  # Without `create`: a restore is a person's request. `patch` is for its finalizer.
  - apiGroups: [quorate.dev]
    resources: [clusterrestores]
    verbs: [get, list, watch, patch]
  # Without this Quorate works as before, but leaves no Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # An extension selects namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
