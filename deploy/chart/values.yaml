# See docs/install.md. No value is run as a template.

image:
  # No image is published: build one, and name it here.
  repository: quorate
  # The chart's appVersion if empty. It may end in @sha256:DIGEST.
  tag: ""
  # Kubernetes' default if empty.
  pullPolicy: ""
imagePullSecrets: []

# Every Secret named here must exist in the release's namespace. The chart creates none.
temporal:
  # Its keys are Temporal's variables: TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, TEMPORAL_TLS_...
  # If this and `address` are both empty, it is quorate-temporal.
  existingSecret: ""
  # HOST:PORT of the frontend. This and the values below override that Secret's keys.
  address: ""
  namespace: ""
  # Each of these turns TLS on.
  tls:
    # A Secret with the key ca.crt.
    caSecret: ""
    # A Secret with the keys tls.crt and tls.key, for mutual TLS.
    clientSecret: ""
    serverName: ""

# Serve this namespace alone, and get access to no other's Secrets. Empty means all.
watchNamespace: ""

# Cluster-wide: enable each in one release. It stays when you disable it or uninstall.
crds:
  backupPolicy: false
  rolloutPolicy: false

# For the Prometheus Operator. The labels are those that your Prometheus selects by.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
  # The rules cover every instance: enable them in one release.
  alerts:
    enabled: false
    labels: {}
    # The address of your copy of the runbook.
    runbookUrl: docs/runbook.md
  # A ConfigMap for Grafana's sidecar, which finds it by these labels. It covers every instance: enable it in one release.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
    # Such as the one in which your sidecar looks for a folder's name.
    annotations: {}

# More flags for `quorate run`, such as --all or --log-level=debug.
extraArgs: []
# More variables, as in a container's `env`, such as HTTPS_PROXY.
extraEnv: []

replicas: 2
# Enough for about 100 idle control planes.
resources:
  requests: { cpu: 100m, memory: 512Mi }
nodeSelector: {}
tolerations:
  - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
priorityClassName: ""
podAnnotations: {}
podLabels: {}
