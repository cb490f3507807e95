# Temporal on PostgreSQL, its UI, and Quorate beside a management cluster that you already have. See docs/deploying.md.
name: quorate

x-quorate: &quorate
  build: .
  restart: unless-stopped
  depends_on:
    temporal: { condition: service_healthy }
  # It has to be able to read the kubeconfig.
  user: ${QUORATE_UID:-1000}
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 45s
  environment:
    KUBECONFIG: /etc/quorate/kubeconfig
    TEMPORAL_ADDRESS: temporal:7233
  volumes:
    - type: bind
      source: ${QUORATE_KUBECONFIG:?set it to the path of the management cluster's kubeconfig}
      target: /etc/quorate/kubeconfig
      read_only: true
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9440/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      # No port of the database is published.
      POSTGRES_PASSWORD: temporal
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      TEMPORAL_VERSION_CHECK_DISABLED: 1
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace=default, "--address=temporal:7233"]
      interval: 5s
      retries: 60

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
    ports:
      - 127.0.0.1:8233:8080

  worker:
    <<: *quorate
    command: [run, --only=worker, --health-port=9440]

  watcher:
    <<: *quorate
    command: [run, --only=watcher, --health-port=9440]

volumes:
  postgres:
