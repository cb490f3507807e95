# All that Quorate reads outside the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-discovery
rules:
  # Its UID tells management clusters apart that share a Temporal namespace.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # A CRD's labels say which version of a provider's kind follows the contract.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # Every instance obeys policies.
  - apiGroups: [quorate.dev]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
  # An extension may expect to update Machines in place.
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list]
