apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate }
subjects:
  - { kind: ServiceAccount, name: quorate }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-providers
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-providers }
subjects:
  - { kind: ServiceAccount, name: quorate }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-discovery
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-discovery }
subjects:
  - { kind: ServiceAccount, name: quorate }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-leases
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-leases }
subjects:
  - { kind: ServiceAccount, name: quorate }
