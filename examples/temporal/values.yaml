# For version 1.6.0 of Temporal's Helm chart. See docs/install.md.
server:
  replicaCount: 1
  versionCheckDisabled: true
  # For each of the four services.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  config:
    logLevel: info
    persistence:
      # Fixed at the first start.
      numHistoryShards: 4
      datastores:
        default:
          sql:
            pluginName: postgres12
            connectAddr: postgres:5432
            connectProtocol: tcp
            databaseName: temporal
            user: temporal
            existingSecret: postgres
            maxConns: 10
            maxIdleConns: 10
        visibility:
          sql:
            pluginName: postgres12
            connectAddr: postgres:5432
            connectProtocol: tcp
            databaseName: temporal_visibility
            user: temporal
            existingSecret: postgres
            maxConns: 5
            maxIdleConns: 5
    namespaces:
      create: true
      # `quorate history` reaches back as far as the retention.
      namespace: [{ name: quorate, retention: 30d }]
web:
  additionalEnv: [{ name: TEMPORAL_NOTIFY_ON_NEW_VERSION, value: "false" }]
admintools:
  enabled: false
# Only images before 1.30 need these.
shims: { dockerize: false, elasticsearchTool: false }
