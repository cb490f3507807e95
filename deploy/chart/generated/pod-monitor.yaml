# Copied from deploy/monitoring/pod-monitor.yaml by: npx vitest run test/unit/project/chart-files.test.ts -u
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: quorate }
  podMetricsEndpoints:
    - port: health
      # The label `namespace` is the control plane's, and not the pod's.
      honorLabels: true
