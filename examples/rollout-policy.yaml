# Paces every control plane with the label fleet=edge. See docs/rollout-policy.md.
apiVersion: quorate.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: fleet
spec:
  selector:
    matchLabels: { fleet: edge }
  soak: 10m
  windows:
    - { days: [Mon, Tue, Wed, Thu], start: "22:00", end: "05:00", timeZone: Europe/Berlin }
  # With this, each rollout also waits until a job of yours opens the gate.
  # gates: [change-record]
  maxConcurrent: 20
  maxConcurrentPerLabel: { site: 1 }
  progressDeadline: 45m
  haltAfterFailures: 1
  waves:
    - name: canary
      selector:
        matchLabels: { tier: canary }
      soak: 12h
    - name: staging
      selector:
        matchLabels: { tier: staging }
      soak: 12h
    - name: production
      approval: true
