# An account for `quorate shadow`, which can change nothing in the management cluster. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: default
resources:
  - rbac.yaml
