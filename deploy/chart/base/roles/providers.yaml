# A provider with an API group of its own labels a ClusterRole for upstream's control plane controller.
# Kubernetes copies the rules of all such roles into this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-providers
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        kubeadm.controlplane.cluster.x-k8s.io/aggregate-to-manager: "true"
      # That controller's own role has the label too, and allows more than Quorate needs.
      matchExpressions:
        - { key: cluster.x-k8s.io/provider, operator: NotIn, values: [control-plane-kubeadm] }
    - matchLabels:
        rke2.controlplane.cluster.x-k8s.io/aggregate-to-manager: "true"
      matchExpressions:
        - { key: cluster.x-k8s.io/provider, operator: NotIn, values: [control-plane-rke2] }
