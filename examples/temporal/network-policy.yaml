# This Temporal asks for no credentials, so only its own pods and Quorate's may reach it. See docs/install.md.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: temporal
  namespace: temporal
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{ podSelector: {} }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: quorate-system }
          podSelector:
            matchLabels: { app.kubernetes.io/name: quorate }
      ports: [{ port: 7233 }]
