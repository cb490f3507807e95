# Quorate for a whole management cluster. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: quorate-system
resources:
  - namespace.yaml
  - chart/base/roles
  - bindings.yaml
  - chart/base/service
