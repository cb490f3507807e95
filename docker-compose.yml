# Temporal on PostgreSQL, its UI, and Quorate beside a management cluster that you already have. See docs/install.md.
name: quorate

x-quorate: &quorate
  build: .
  restart: unless-stopped
  depends_on:
    namespace: { condition: service_completed_successfully }
  # It has to be able to read the kubeconfig.
  user: ${QUORATE_UID:-1000}
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 45s
  environment:
    KUBECONFIG: /etc/quorate/kubeconfig
    TEMPORAL_ADDRESS: temporal:7233
  volumes:
    # A snapshot passes through here on its way to the store.
    - { type: volume, target: /tmp }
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

  # Creates Temporal's databases, or upgrades them. Each command leaves alone what is already done.
  schema:
    image: temporalio/admin-tools:1.30.6
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    entrypoint: [sh, -euc]
    command:
      - |
        prepare() {
          export SQL_DATABASE="$$1"
          temporal-sql-tool create-database
          temporal-sql-tool setup-schema --version 0.0
          temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  # Temporal upgrades a database by one minor version at a time. Keep its three images at the same version.
  temporal:
    image: temporalio/server:1.30.6
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      TEMPORAL_VERSION_CHECK_DISABLED: 1
    configs:
      - { source: temporal-dynamic, target: /etc/temporal/config/dynamicconfig/docker.yaml }
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      retries: 60

  namespace:
    image: temporalio/admin-tools:1.30.6
    depends_on:
      temporal: { condition: service_healthy }
    entrypoint: [sh, -euc]
    # The port opens before the server is ready.
    command:
      - |
        namespace() { temporal operator namespace "$$1" --address temporal:7233 --namespace default; }
        for attempt in $$(seq 60); do
          if namespace describe || namespace create; then exit 0; fi
          sleep 2
        done
        exit 1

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

configs:
  # The server does not start without this file, and its image has none.
  temporal-dynamic:
    content: "{}"

volumes:
  postgres:
