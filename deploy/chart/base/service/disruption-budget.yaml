# A cluster that manages itself drains the hosts that Quorate runs on, so this must never hold a drain for good.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorate
spec:
  maxUnavailable: 1
  # Both pods are unready while Temporal is away, and Temporal may be waiting for the same drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: quorate }
